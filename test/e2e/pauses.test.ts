import { join } from 'node:path';
import { call, startDevServer, testAgent } from 'steadyhand/testing';
import { expect, onTestFinished, test } from 'vitest';
import { agent, resultsOf, tool } from '../support/agents.ts';
import { cliProject, temporalVariables } from '../support/cli.ts';

const CONFIG = `import { defineAgent } from 'steadyhand';
  export default { agents: [defineAgent({ name: 'helper', model: 'claude-sonnet-5-6' })] };`;

test('a pause from the CLI needs no worker, and outlives a restart of the server', async () => {
  await using project = await cliProject({ 'steadyhand.config.mjs': CONFIG });
  const dbFile = join(project.folder, 'temporal.db');
  let server = await startDevServer({ dbFile });
  onTestFinished(() => server.stop());
  const temporal = () => ({ address: server.address, taskQueue: 'shop' });
  const run = (...args) => project.run(args, { env: temporalVariables(temporal()) });

  const [added, twice] = await Promise.all([
    run('pauses', 'add', '--tool', 'Look Up', '--as', 'ops-2', '--reason', 'Leaks\n\u001b[2Jdata', '--json'),
    run('pauses', 'add', '--tool', 'a', '--tool', 'b', '--as', 'ops-2'),
  ]);
  expect(added.code).toBe(0);
  expect(added.stderr).toMatch(/No worker answers.*the pause stops nothing. There is no tool/s);
  expect([twice.code, twice.stderr]).toEqual([2, expect.stringMatching(/Give it once/)]);
  const { id } = JSON.parse(added.stdout);

  await server.stop();
  server = await startDevServer({ dbFile });
  const script = ({ messages }) => resultsOf(messages)[0]?.content ?? call('look_up');
  await using env = await testAgent(agent([tool('look_up')]), { script, temporal: temporal() });
  expect((await env.ask('Go')).text).toMatch(/paused/);
  const [list, doctor] = await Promise.all([run('pauses', 'list'), run('doctor')]);
  expect(list.stdout).toMatch(/Tool +Look Up\nAdded +\S+ by ops-2\nReason +Leaks\\u000a\\u001b\[2Jdata\n$/);
  expect(doctor.stdout).toMatch(new RegExp(`failed +pauses +Active: ${id} .*stops nothing`));

  expect((await run('pauses', 'lift', id, '--as', 'ops-3')).stdout).toMatch(/Lifted +\S+ by ops-3\n\nLifted\.\n$/);
  await expect.poll(async () => (await env.ask('Go')).text, { interval: 500 }).toBe('look_up done');
});
