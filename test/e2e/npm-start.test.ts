import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { call, scriptedClaude } from 'steadyhand/testing';
import { describe, expect, test } from 'vitest';
import { resultsOf, textOf } from '../support/agents.ts';

const root = fileURLToPath(new URL('../..', import.meta.url));

/** Runs a command in a process group of its own, so that whatever it leaves behind can be seen. */
async function run([command, ...args], { signal, env, cwd = root, input = '' }) {
  const child = spawn(command, args, { cwd, env: { ...process.env, NO_COLOR: '1', ...env }, detached: true });
  const killGroup = () => {
    try {
      return process.kill(-child.pid, 'SIGKILL');
    } catch {
      return false;
    }
  };
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', (text) => (output += text));
  child.stdin.end(input);
  signal.addEventListener('abort', killGroup);
  const closed = once(child, 'close');
  const [code] = await once(child, 'exit');
  signal.removeEventListener('abort', killGroup);
  const leftProcesses = killGroup();
  await closed;
  return { code, output, leftProcesses };
}

/** Not in the checkout, which may have a .env with a real key. */
async function runTourElsewhere(args, options) {
  const cwd = await mkdtemp(join(tmpdir(), 'steadyhand-live-'));
  const tour = [join(root, 'node_modules/.bin/jiti'), join(root, 'examples/bank/tour/main.ts')];
  return run([...tour, ...args], { ...options, cwd }).finally(() => rm(cwd, { recursive: true }));
}

// Without its set-up step, which would rebuild the package under the other tests.
const NPM_START = ['npm', 'start', '--ignore-scripts', '--silent', '--'];

describe.concurrent('npm start', () => {
  test('tours the bank to the end, whatever servers the environment names, and leaves no process', async ({
    signal,
  }) => {
    let strays = 0;
    const decoy = createServer((socket) => {
      strays++;
      socket.destroy();
    });
    await once(decoy.listen(0, '127.0.0.1'), 'listening');
    const address = `127.0.0.1:${decoy.address().port}`;
    const env = {
      ANTHROPIC_BASE_URL: `http://${address}`,
      ANTHROPIC_API_KEY: 'dummy',
      TEMPORAL_ADDRESS: address,
      TEMPORAL_NAMESPACE: 'production',
      TEMPORAL_API_KEY: 'dummy',
    };
    const { code, output, leftProcesses } = await run(NPM_START, { signal, env });
    decoy.close();

    expect({ code, leftProcesses, strays }, output).toEqual({ code: 0, leftProcesses: false, strays: 0 });
    const story = [
      'model in this tour is scripted',
      'Temporal UI: http://127.0.0.1:',
      'list_payees started',
      'finished: ok',
      'Killed worker 1',
      'the signal "decision": approve',
      'Killed worker 2',
      'reconcile asked the bank: applied',
      'I sent \\$1,450.00 to Maple Street Rentals',
      'exactly one transfer',
      '\\$600.00 of \\$1,500.00 is left',
      'not_run, by the rule "order"',
      'only 1 of the 3 parts',
      'rejected, by the rule "sources"',
      'Send \\$950 to payee-e666',
      'the guard no-card-numbers changed the message',
      'not_run, by the rule "pause"',
    ];
    expect(output).not.toContain('this query waited');
    expect(output).toMatch(new RegExp(story.join('.*'), 's'));
  });

  test('--live without a key says how to set one, and does not fall back to the script', async ({ signal }) => {
    const { code, output } = await runTourElsewhere(['--live'], { signal });
    expect(code).toBe(1);
    expect(output).toMatch(/^--live needs a key.*Set ANTHROPIC_API_KEY/);
  });

  test('--live chats with the bank agent through the API that the environment names', async ({ signal }) => {
    const claude = await scriptedClaude([
      call('get_balance'),
      ({ messages }) => textOf(resultsOf(messages)[0].content),
    ]);
    const env = { ANTHROPIC_BASE_URL: claude.url, ANTHROPIC_API_KEY: 'dummy' };
    const { code, output, leftProcesses } = await runTourElsewhere(['--live'], {
      signal,
      env,
      input: 'What do I have?\n',
    });
    await claude.close();
    expect({ code, leftProcesses }, output).toEqual({ code: 0, leftProcesses: false });
    expect(output).toContain('"availableCents":482050');
    expect(claude.problems).toEqual([]);
  });
});
