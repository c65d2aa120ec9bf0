import { mkdirSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type DatabaseConnection,
  type Dialect,
  PostgresDialect,
  type SqliteDatabase,
  SqliteDialect,
  SqliteDriver,
} from 'kysely';
import type { Client } from 'pg';
import { SteadyhandError } from '../contract/errors.ts';
import type { Location } from './location.ts';

const WAIT_MS = 10_000;
const INT8 = 20;

async function loadDriver<Module>(name: string, load: () => Promise<Module>): Promise<Module> {
  try {
    return await load();
  } catch (cause) {
    const message = `The record needs the package "${name}", which could not be loaded. Run \`npm install ${name}\`.`;
    throw new SteadyhandError('invalid_settings', message, { cause });
  }
}

/** SQLite's own wait would block the event loop, and with it the very transaction that it waits for. */
async function whenUnlocked<T>(work: () => T): Promise<T> {
  const deadline = Date.now() + WAIT_MS;
  for (let pause = 1; ; pause = Math.min(pause * 2, 50)) {
    try {
      return work();
    } catch (error) {
      if (!/database is locked/.test((error as Error).message) || Date.now() > deadline) throw error;
      await sleep(pause);
    }
  }
}

async function sqlite(path: string): Promise<Dialect> {
  const { default: Database } = await loadDriver('libsql', () => import('libsql'));
  mkdirSync(dirname(path), { recursive: true });
  // The file holds arguments in clear, so only its owner may read it. SQLite gives its other files the same mode.
  await open(path, 'wx', 0o600).then(
    (file) => file.close(),
    () => undefined,
  );
  const database = new Database(path);
  try {
    await whenUnlocked(() => database.exec('pragma journal_mode = wal; pragma secure_delete = on'));
  } catch (error) {
    database.close();
    throw error;
  }
  const config = { database: database as unknown as SqliteDatabase };
  class Driver extends SqliteDriver {
    /** A transaction that took the write lock only later could fail halfway. */
    override async beginTransaction(_connection: DatabaseConnection): Promise<void> {
      await whenUnlocked(() => database.exec('begin immediate'));
    }
  }
  return Object.assign(new SqliteDialect(config), { createDriver: () => new Driver(config) });
}

const loadPg = async () => (await loadDriver('pg', () => import('pg'))).default;

const CONNECTION = { keepAlive: true, connectionTimeoutMillis: WAIT_MS, fallback_application_name: 'steadyhand' };

/** A connection outside the pool, not yet open. It keeps no process alive, and a query that hangs fails. */
export async function postgresClient(connectionString: string): Promise<Client> {
  const pg = await loadPg();
  const client = new pg.Client({ ...CONNECTION, connectionString, query_timeout: WAIT_MS });
  // The method is missing from the driver's types.
  return client.on('connect', () => (client as Client & { unref(): void }).unref());
}

async function postgres(connectionString: string): Promise<Dialect> {
  const pg = await loadPg();
  const types = new pg.TypeOverrides();
  types.setTypeParser(INT8, Number);
  const pool = new pg.Pool({ ...CONNECTION, connectionString, types, allowExitOnIdle: true });
  // A connection that breaks fails its query. Without these listeners it would also end the process.
  pool.on('error', () => undefined).on('connect', (client) => client.on('error', () => undefined));
  return new PostgresDialect({ pool });
}

export const dialectFor = (location: Location): Promise<Dialect> =>
  location.dialect === 'sqlite' ? sqlite(location.path) : postgres(location.url);
