// The database that holds the SQL record, and its outages.
import { join } from 'node:path';
import Sqlite from 'libsql';
import type { Client } from 'steadyhand/client';
import type { Recorded } from './record.ts';
import { pause, type Run } from './run.ts';

const CONVERSATIONS_PER_OUTAGE = 15;

export interface Database {
  url: string;
  start(): unknown;
  stop(): unknown;
  close(): unknown;
}

/** A stopped Postgres refuses at once. A SQLite file that another program has locked makes every writer hang. */
export const DATABASES = {
  async postgres(): Promise<Database> {
    const support = await import(new URL('../../test/support/postgres.ts', import.meta.url).href);
    return support.startPostgres();
  },
  async sqlite(folder: string): Promise<Database> {
    const path = join(folder, 'record.db');
    const other = new Sqlite(path);
    other.exec('pragma journal_mode = wal; pragma busy_timeout = 30000');
    return {
      url: `file:${path}`,
      stop: () => other.exec('begin immediate'),
      start: () => other.exec('rollback'),
      close: () => other.close(),
    };
  },
  none: async () => undefined,
};

/** Each outage lasts until more conversations have ended, so a run in which they wait for the database is stuck. */
export async function causeDatabaseOutages(run: Run, database: Database, finished: () => number): Promise<void> {
  // The cluster has a cycle of six outages, so each kind comes both with this one and without it.
  for (const from of run.plan.outages.filter((_, index) => index % 5 !== 1)) {
    while (finished() < from) await pause(run, 50);
    await database.stop();
    run.tally.add('outage: database away');
    while (finished() < from + CONVERSATIONS_PER_OUTAGE) await pause(run, 50);
    await database.start();
  }
}

async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

export async function readDatabase({ record }: Client): Promise<Recorded> {
  const [calls, decisions] = [await collect(record.calls()), await collect(record.decisions())];
  const open = [
    ...(await collect(record.conversations({ status: 'open' }))),
    ...(await collect(record.approvals({ outcome: 'pending' }))),
  ];
  return { calls, decisions, open: open.map(({ id }) => id) };
}
