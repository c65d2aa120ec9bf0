import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { startDevServer } from '../../workers/dev-server.ts';
import { findTemporalCli } from '../../workers/temporal-cli.ts';

// Tests stay off the internet, so the SDK's download is replaced.
const download = vi.hoisted(() => vi.fn().mockRejectedValue(new Error('no network')));
vi.mock('@temporalio/testing', () => ({ TestWorkflowEnvironment: { createLocal: download } }));

function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'steadyhand-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

function program(path, source = '') {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `#!${process.execPath}\n${source}`, { mode: 0o755 });
  return path;
}

function useCli(path) {
  vi.stubEnv('STEADYHAND_TEMPORAL_CLI', path);
  onTestFinished(() => vi.unstubAllEnvs());
}

async function start(options) {
  const server = await startDevServer(options);
  const connection = await Connection.connect({ address: server.address });
  onTestFinished(async () => {
    await connection.close();
    await server.stop();
  });
  return { server, connection, client: new Client({ connection, namespace: server.namespace }) };
}

describe('the dev server', () => {
  test('restarts on the same port and file with its workflows, and refuses a port in use', async () => {
    const options = { dbFile: join(scratch(), 'new folder', 'temporal.db'), namespace: 'bank' };
    const first = await start(options);
    const port = Number(first.server.address.split(':')[1]);
    await first.client.workflow.start('wait', { workflowId: 'kept', taskQueue: 'nobody' });
    await expect(startDevServer({ port })).rejects.toThrow(`Port ${port} is in use`);
    expect(first.server.uiUrl).toBeUndefined();
    expect(readdirSync(dirname(options.dbFile))).toContain('temporal.db-wal');
    await first.server.stop();

    const second = await start({ ...options, port, ui: true, tuned: false });
    expect(second.server.address).toBe(first.server.address);
    expect((await second.client.workflow.getHandle('kept').describe()).status.name).toBe('RUNNING');
    await expect.poll(async () => (await fetch(second.server.uiUrl)).status).toBe(200);
  });

  test('takes a new search attribute at once, and a burst of visibility queries', async () => {
    const { connection, client } = await start();
    const KEYWORD = 2;
    await client.workflow.count();
    await connection.operatorService.addSearchAttributes({ namespace: 'default', searchAttributes: { Desk: KEYWORD } });
    await client.workflow.start('wait', { workflowId: 'a', taskQueue: 'nobody', searchAttributes: { Desk: ['fx'] } });
    const count = async () => (await client.workflow.count('Desk = "fx"')).count;
    await count();
    await expect.poll(count).toBe(1);
    expect(await Promise.all(Array.from({ length: 100 }, count))).toEqual(Array(100).fill(1));
  });

  test.each(['error', 'log'])('reports what a CLI that fails to start has said by console.%s', async (method) => {
    useCli(program(join(scratch(), 'temporal'), `console.${method}("disk full"); process.exit(3)`));
    await expect(startDevServer()).rejects.toThrow(/code 3.*disk full/s);
  });

  test('reports the cause of a panic, which comes before a long stack trace', async () => {
    const said = `panic: disk full\n\ngoroutine 1 [running]:\n${'main.main()\n'.repeat(500)}`;
    const source = `console.error(${JSON.stringify(said)}); process.exitCode = 2`;
    useCli(program(join(scratch(), 'temporal'), source));
    await expect(startDevServer()).rejects.toThrow(/code 2.\npanic: disk full$/);
  });

  /** The real CLI, whose port is taken just before each of its first starts. Returns the number of starts so far. */
  async function losePort(times) {
    const folder = scratch();
    const [real, starts, cli] = [await findTemporalCli(), join(folder, 'starts'), join(folder, 'temporal')];
    const thief = program(
      join(folder, 'thief'),
      `const args = process.argv.slice(2);
      const port = Number(args.find((arg) => arg.startsWith('--port=')).split('=')[1]);
      require('node:net').createServer().listen(port, '127.0.0.1', () => {
        process.exit(require('node:child_process').spawnSync(${JSON.stringify(real)}, args, { stdio: 'inherit' }).status);
      });`,
    );
    const script = `printf . >> "${starts}"\n[ $(wc -c < "${starts}") -le ${times} ] && exec "${thief}" "$@"\nexec "${real}" "$@"`;
    writeFileSync(cli, `#!/bin/sh\n${script}`, { mode: 0o755 });
    useCli(cli);
    return () => readFileSync(starts).length;
  }

  test('starts again when its port is taken before it listens', async () => {
    const starts = await losePort(1);
    const { client } = await start({ dbFile: join(scratch(), 'temporal.db') });
    expect((await client.workflow.count()).count).toBe(0);
    expect(starts()).toBeGreaterThan(1);
  });

  test('gives up, and says why, when its port is taken every time', async () => {
    const starts = await losePort(99);
    await expect(startDevServer()).rejects.toThrow('address already in use');
    expect(starts()).toBe(4);
  });
});

describe('finding the Temporal CLI', () => {
  function machine() {
    const root = scratch();
    const quiet = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
    onTestFinished(() => quiet.mockRestore());
    return { root, env: { PATH: join(root, 'bin'), XDG_CACHE_HOME: root }, cache: join(root, 'steadyhand') };
  }

  test('the setting comes before PATH, and a wrong setting is an error', async () => {
    const { root, env } = machine();
    const [onPath, named] = [program(join(root, 'bin/temporal')), program(join(root, 'mine'))];
    expect(await findTemporalCli(env)).toBe(onPath);
    expect(await findTemporalCli({ ...env, STEADYHAND_TEMPORAL_CLI: ` ${named}\n` })).toBe(named);
    await expect(findTemporalCli({ ...env, STEADYHAND_TEMPORAL_CLI: root })).rejects.toThrow('not an executable file');
  });

  test('micromamba installs it once for concurrent and later callers', async () => {
    const { root, env, cache } = machine();
    program(
      join(root, 'bin/micromamba'),
      `const fs = require('node:fs');
      const bin = process.argv[process.argv.indexOf('--prefix') + 1] + '/bin';
      fs.appendFileSync(process.env.XDG_CACHE_HOME + '/installed', process.argv.at(-1));
      fs.mkdirSync(bin, { recursive: true });
      fs.writeFileSync(bin + '/temporal', '', { mode: 0o755 });`,
    );
    const paths = [...(await Promise.all([findTemporalCli(env), findTemporalCli(env)])), await findTemporalCli(env)];
    expect(paths).toEqual(Array(3).fill(join(cache, 'temporal')));
    expect(readFileSync(join(root, 'installed'), 'utf8')).toBe('temporalio-cli');
    expect(readdirSync(cache)).toEqual(['temporal']);
  });

  test('when every source fails the error gives each cause and the fix, and the next call tries again', async () => {
    const { root, env, cache } = machine();
    program(join(root, 'bin/micromamba'), 'console.error("no such package"); process.exit(1)');
    await expect(findTemporalCli(env)).rejects.toThrow(/no such package.*no network.*STEADYHAND_TEMPORAL_CLI/s);
    expect(readdirSync(cache)).toEqual([]);

    download.mockImplementationOnce(async ({ server }) => {
      program(join(server.executable.downloadDir, 'temporal-sdk-typescript'));
      return { teardown: async () => {} };
    });
    expect(await findTemporalCli(env)).toBe(join(cache, 'temporal'));
  });
});
