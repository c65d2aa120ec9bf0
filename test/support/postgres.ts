import { execFile, execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { chown, mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { homedir, tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import pg from 'pg';

const run = promisify(execFile);
const DEBIAN = '/usr/lib/postgresql';
const isRoot = process.getuid?.() === 0;

const hasServer = (folder) => ['postgres', 'initdb'].every((name) => existsSync(join(folder, name)));

/** The folder of Postgres's programs. Without Debian's or one on PATH, conda-forge's is installed once. */
async function findPostgres() {
  const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => Number(b) - Number(a)) : [];
  const onPath = (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, 'postgres'));
  const found = [
    ...versions.map((version) => join(DEBIAN, version, 'bin')),
    ...onPath.filter(existsSync).map((path) => dirname(realpathSync(path))),
  ].find(hasServer);
  if (found) return found;
  // The server will not run as root, and no other user can enter root's home.
  const cache = isRoot ? '/var/cache' : process.env.XDG_CACHE_HOME || join(homedir(), '.cache');
  const prefix = join(cache, 'steadyhand', 'postgres');
  if (existsSync(join(prefix, 'complete'))) return join(prefix, 'bin');
  process.stderr.write(`Installing Postgres from conda-forge into ${prefix}. This happens once.\n`);
  await rm(prefix, { recursive: true, force: true });
  await mkdir(dirname(prefix), { recursive: true });
  const options = ['--yes', '--quiet', '--prefix', prefix, '--override-channels', '-c', 'conda-forge'];
  await run('micromamba', ['create', ...options, 'postgresql'], { timeout: 600_000 }).catch((cause) => {
    throw new Error('The tests need Postgres. Install it (on Debian: apt-get install postgresql).', { cause });
  });
  await writeFile(join(prefix, 'complete'), '');
  return join(prefix, 'bin');
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await promisify(server.close.bind(server))();
  return port;
}

/** Runs one statement on a connection of its own. */
export async function queryPostgres(url, text, values = []) {
  const client = new pg.Client(url);
  client.on('error', () => undefined);
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

async function createDatabase(serverUrl) {
  const name = `test_${randomUUID().replaceAll('-', '')}`;
  await queryPostgres(serverUrl, `create database ${name}`);
  return serverUrl.replace(/[^/]*$/, name);
}

/**
 * A server of the caller's own, on loopback. `stop` and `start` make an outage that keeps the data and the port.
 * `durable` leaves on the syncing to disk that a benchmark must pay for.
 */
export async function startPostgres({ durable = false } = {}) {
  const [bin, folder, port] = await Promise.all([
    findPostgres(),
    mkdtemp(join(tmpdir(), 'steadyhand-postgres-')),
    freePort(),
  ]);
  const idOfNobody = (flag) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
  const as = { cwd: folder, ...(isRoot && { uid: idOfNobody('-u'), gid: idOfNobody('-g') }) };
  if (isRoot) await chown(folder, as.uid, as.gid);
  const data = join(folder, 'data');
  await run(join(bin, 'initdb'), ['-D', data, '-U', 'test', '-A', 'trust', '-E', 'UTF8', '--no-locale', '-N'], as);
  const url = `postgres://test@127.0.0.1:${port}/postgres`;
  const settings = ['listen_addresses=127.0.0.1', 'unix_socket_directories=', 'max_connections=200'];
  if (!durable) settings.push('fsync=off', 'full_page_writes=off');
  let server;
  const isRunning = () => server && server.exitCode === null && server.signalCode === null;
  const kill = () => server?.kill('SIGQUIT');

  async function start() {
    if (isRunning()) return;
    const flags = ['-D', data, '-p', String(port), ...settings.flatMap((setting) => ['-c', setting])];
    server = spawn(join(bin, 'postgres'), flags, { ...as, stdio: ['ignore', 'ignore', 'pipe'] });
    let output = '';
    server.stderr.on('data', (chunk) => {
      output = (output + chunk).slice(-4000);
    });
    while (!(await queryPostgres(url, 'select 1').catch(() => false))) {
      if (!isRunning()) throw new Error(`Postgres did not start.\n${output}`);
      await sleep(25);
    }
  }

  /** Breaks every connection, as a crash would. */
  async function stop() {
    if (!isRunning()) return;
    server.kill('SIGINT');
    await once(server, 'exit');
  }

  process.once('exit', kill);
  await start();
  return {
    url,
    start,
    stop,
    /** The URL of a new, empty database. */
    newDatabase: () => createDatabase(url),
    async close() {
      await stop();
      process.off('exit', kill);
      await rm(folder, { recursive: true, force: true });
    },
  };
}

/** The URL of a new, empty database on the server that the whole run shares. Unit tests have none. */
export const newPostgresDatabase = () => createDatabase(process.env.STEADYHAND_TEST_POSTGRES);
