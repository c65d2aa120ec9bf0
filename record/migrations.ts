import { type ColumnDataType, type CreateTableBuilder, sql } from 'kysely';
import { SteadyhandError } from '../contract/errors.ts';
import type { Location } from './location.ts';
import type { Database } from './schema.ts';

const TYPES = { text: 'text', int: 'bigint', real: 'double precision' } satisfies Record<string, ColumnDataType>;

interface Table {
  /** A type that ends in `?` allows null. */
  columns: Record<string, `${keyof typeof TYPES}${'' | '?'}`>;
  primaryKey?: string[];
  indexes?: Record<string, string[]>;
}

async function createTable(db: Database, shortName: string, { columns, primaryKey, indexes = {} }: Table) {
  const name = `steadyhand_${shortName}`;
  let table: CreateTableBuilder<string, string> = db.schema.createTable(name);
  for (const [column, type] of Object.entries(columns)) {
    const dataType = TYPES[type.replace('?', '') as keyof typeof TYPES];
    table = table.addColumn(column, dataType, (builder) => (type.endsWith('?') ? builder : builder.notNull()));
  }
  await (primaryKey ? table.addPrimaryKeyConstraint(`${name}_key`, primaryKey) : table).execute();
  for (const [suffix, indexed] of Object.entries(indexes))
    await db.schema.createIndex(`${name}_by_${suffix}`).on(name).columns(indexed).execute();
}

const newestBy = (...columns: string[]) => [...columns, 'at', 'key'];

const listed = (columns: Table['columns'] = {}, indexes: Table['indexes'] = {}): Table => ({
  columns: {
    key: 'text',
    log: 'text',
    at: 'int',
    conversation_id: 'text',
    root_id: 'text',
    agent: 'text',
    tenant: 'text',
    user_id: 'text',
    ...columns,
    data: 'text',
  },
  primaryKey: ['key'],
  indexes: {
    log: ['log'],
    time: newestBy(),
    tenant: newestBy('tenant'),
    user: newestBy('tenant', 'user_id'),
    ...indexes,
  },
});

const VERSION_1: Record<string, Table> = {
  logs: { columns: { log: 'text', length: 'int', as_of: 'int', erased_at: 'int?' }, primaryKey: ['log'] },
  entries: {
    columns: { log: 'text', seq: 'int', at: 'int', run_id: 'text', abandoned: 'int', data: 'text' },
    primaryKey: ['log', 'seq', 'at'],
  },
  conversations: listed(
    { parent_id: 'text?', updated_at: 'int', closed: 'int', memory: 'text' },
    { id: ['conversation_id'], root: ['root_id'], parent: ['parent_id'] },
  ),
  labels: {
    columns: { log: 'text', name: 'text', value: 'text' },
    primaryKey: ['log', 'name'],
    indexes: { value: ['name', 'value'] },
  },
  calls: listed(
    { call_id: 'text', tool: 'text', outcome: 'text?' },
    { log: ['log', 'call_id'], tool: newestBy('tool'), outcome: newestBy('outcome') },
  ),
  call_values: {
    columns: { log: 'text', call_key: 'text', path: 'text', text: 'text', number: 'real?' },
    primaryKey: ['log', 'call_key', 'path', 'text'],
    indexes: { text: ['path', 'text'], number: ['path', 'number'] },
  },
  approvals: listed(
    { call_key: 'text', tool: 'text', outcome: 'text', expires_at: 'int' },
    { outcome: newestBy('outcome') },
  ),
  audiences: {
    columns: {
      log: 'text',
      approval_key: 'text',
      kind: 'text',
      tenant: 'text',
      name: 'text',
      waiting: 'int',
      requester_id: 'text',
      ends_at: 'int',
      search_text: 'text',
    },
    primaryKey: ['log', 'approval_key', 'kind', 'tenant', 'name'],
    indexes: { end: ['kind', 'name', 'tenant', 'ends_at', 'approval_key'] },
  },
  decisions: listed(
    { approval_key: 'text', approver_tenant: 'text', approver_id: 'text', status: 'text' },
    { approval: ['approval_key'], approver: newestBy('approver_tenant', 'approver_id') },
  ),
  unknown_writes: listed({ settled: 'int', search_text: 'text' }, { settled: newestBy('tenant', 'settled') }),
  refusals: listed(),
  messages: listed(),
  usage: listed({
    model: 'text',
    day: 'text',
    whole_turn: 'int',
    input_tokens: 'int',
    output_tokens: 'int',
    cache_read_tokens: 'int',
    cache_write_tokens: 'int',
    unpriced_tokens: 'int',
    dollars: 'real',
  }),
  prunes: { columns: { cutoff: 'int' }, primaryKey: ['cutoff'] },
  request_counts: { columns: { key: 'text', count: 'int', until: 'int' }, primaryKey: ['key'] },
  sign_outs: { columns: { key: 'text', until: 'int' }, primaryKey: ['key'] },
};

/** The step at index n brings the format from version n to n + 1. A step that has been released never changes. */
const MIGRATIONS: ((db: Database, location: Location) => Promise<void>)[] = [
  async (db, { dialect }) => {
    for (const [name, table] of Object.entries(VERSION_1)) await createTable(db, name, table);
    // Every HTTP request writes here, and none should wait for the disk.
    if (dialect === 'postgres') await sql`alter table steadyhand_request_counts set unlogged`.execute(db);
  },
];

export const FORMAT_VERSION = MIGRATIONS.length;

/** Any number that no other program locks. */
const MIGRATION_LOCK = 0x57ead1;

async function versionOf(db: Database, { shown }: Location): Promise<number> {
  const { version = 0 } = (await db.selectFrom('steadyhand_format').select('version').executeTakeFirst()) ?? {};
  if (version <= FORMAT_VERSION) return version;
  throw new SteadyhandError(
    'invalid_settings',
    `The record at ${shown} has format ${version}, and this Steadyhand knows only up to ${FORMAT_VERSION}. Upgrade it.`,
  );
}

const isMissingTable = (error: unknown): boolean =>
  (error as { code?: string }).code === '42P01' || /no such table/.test((error as Error).message);

/** 0 if there are no tables yet. */
export const storedVersion = (db: Database, location: Location): Promise<number> =>
  versionOf(db, location).catch((error) => (isMissingTable(error) ? 0 : Promise.reject(error)));

/** Many processes may do this at once. A record that is up to date is only read, so a read-only role can open it. */
export async function migrate(db: Database, location: Location): Promise<void> {
  if ((await storedVersion(db, location)) === FORMAT_VERSION) return;
  await db.transaction().execute(async (trx) => {
    // In SQLite the transaction itself is the lock.
    if (location.dialect === 'postgres') await sql`select pg_advisory_xact_lock(${MIGRATION_LOCK})`.execute(trx);
    await trx.schema.createTable('steadyhand_format').ifNotExists().addColumn('version', 'integer').execute();
    for (const step of MIGRATIONS.slice(await versionOf(trx, location))) await step(trx, location);
    await trx.deleteFrom('steadyhand_format').execute();
    await trx.insertInto('steadyhand_format').values({ version: FORMAT_VERSION }).execute();
  });
}
