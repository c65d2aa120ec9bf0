import { spawn } from 'node:child_process';
import { mkdir, mkdtemp, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { poll } from './poll.ts';

const root = fileURLToPath(new URL('../..', import.meta.url));

/** A user's folder with the package installed, in which the built CLI is run. */
export async function cliProject(files = {}, defaults = {}) {
  const folder = await mkdtemp(join(tmpdir(), 'steadyhand-cli-'));
  await mkdir(join(folder, 'node_modules'));
  await symlink(root, join(folder, 'node_modules/steadyhand'));
  await symlink(join(root, 'node_modules/zod'), join(folder, 'node_modules/zod'));
  for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), text);
  const started = [];

  function start(args, { env = {}, detached = false, cwd = folder } = {}) {
    const child = spawn(process.execPath, [join(root, 'dist/cli/main.js'), ...args], {
      cwd,
      detached,
      // Without a home of its own, it would find the developer's Temporal and Anthropic profiles.
      env: { ...process.env, HOME: folder, XDG_CONFIG_HOME: folder, ...cache, ...defaults, ...env },
    });
    const cli = {
      child,
      stdout: '',
      stderr: '',
      ended: new Promise((done) => child.on('close', (code) => done({ code, stdout: cli.stdout, stderr: cli.stderr }))),
      prints: (text) => poll(() => cli.stdout + cli.stderr).toContain(text),
    };
    for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (cli[name] += text));
    child.stdin.on('error', () => undefined);
    started.push(cli);
    return cli;
  }

  function run(args, { input = '', ...options } = {}) {
    const cli = start(args, options);
    cli.child.stdin.end(input);
    return cli.ended;
  }

  async function close() {
    for (const { child } of started) child.kill('SIGKILL');
    await Promise.all(started.map(({ ended }) => ended));
    await rm(folder, { recursive: true, force: true, maxRetries: 5 });
  }
  return { folder, start, run, close, [Symbol.asyncDispose]: close };
}

/** Where an installed Temporal CLI is kept. */
const cache = { XDG_CACHE_HOME: process.env.XDG_CACHE_HOME ?? join(process.env.HOME ?? '', '.cache') };

export const temporalVariables = ({ address, taskQueue }) => ({
  TEMPORAL_ADDRESS: address,
  TEMPORAL_TASK_QUEUE: taskQueue,
});
