import { Kysely, sql } from 'kysely';
import type { LogHead, RecordedConversation } from '../contract/record.ts';
import type { Batch, LogOwner, Receipt, RecordEntry } from '../contract/record-entries.ts';
import { addAbandoned, append, storedEntries } from './append.ts';
import { cell } from './cells.ts';
import { dialectFor } from './drivers.ts';
import { dropHandedOver } from './handed-over.ts';
import type { Location } from './location.ts';
import { migrate } from './migrations.ts';
import { type Erasure, erase } from './removal.ts';
import type { Database, Tables } from './schema.ts';
import { subtractSubAgents } from './usage.ts';

export * as inbox from './inbox.ts';
export { list } from './lists.ts';
export { prune, prunedBefore } from './removal.ts';
export * as replicas from './replicas.ts';
export { usageTotals } from './usage.ts';

export async function open(location: Location): Promise<Database> {
  const db = new Kysely<Tables>({ dialect: await dialectFor(location) });
  try {
    await migrate(db, location);
    return db;
  } catch (error) {
    await db.destroy();
    throw error;
  }
}

export async function storeBatch(db: Database, batch: Batch): Promise<Receipt> {
  const receipt = await db.transaction().execute((trx) => append(trx, batch));
  const { owner, entries } = batch;
  if (receipt.status !== 'stored') return receipt;
  // After the commit, so that of a parent and a sub-agent which arrive together, one sees the other.
  if (owner.parent || entries.some(({ type }) => type === 'write_unknown')) await dropHandedOver(db, owner);
  const finishes = entries.flatMap((entry) => (entry.type === 'turn_finished' ? [entry.turnId] : []));
  const itemized = new Set(entries.flatMap((entry) => (entry.type === 'spent' ? [entry.turnId] : [])));
  if (finishes.length === 0) return receipt;
  if (finishes.some((turnId) => !itemized.has(turnId))) await subtractSubAgents(db, owner.id);
  if (owner.parent) await subtractSubAgents(db, owner.parent.id);
  return receipt;
}

export async function storeAbandoned(db: Database, owner: LogOwner, runId: string, entries: RecordEntry[]) {
  await db.transaction().execute((trx) => addAbandoned(trx, owner, runId, entries));
  await dropHandedOver(db, owner);
}

export async function headOf(db: Database, log: string): Promise<LogHead | undefined> {
  const row = await db
    .selectFrom('steadyhand_logs as l')
    .leftJoin('steadyhand_conversations as c', 'c.key', 'l.log')
    .select(['l.length', 'l.erased_at', 'c.closed'])
    .select(
      sql<number>`(select count(*) from steadyhand_unknown_writes w where w.log = l.log and w.settled = 0)`.as(
        'unsettled',
      ),
    )
    .where('l.log', '=', log)
    .executeTakeFirst();
  if (!row) return undefined;
  const ended = row.closed === 1 || row.erased_at !== null;
  return { length: row.length, ended, awaitsSettlement: Number(row.unsettled) > 0 };
}

export async function* entriesOf(db: Database, id: string, key?: string): AsyncGenerator<RecordEntry> {
  const query = db.selectFrom('steadyhand_conversations').select('log').where('conversation_id', '=', cell(id));
  const log = key ?? (await query.orderBy('at', 'desc').limit(1).executeTakeFirst())?.log;
  if (log !== undefined) yield* storedEntries(db, log);
}

export async function* unfinished(db: Database): AsyncGenerator<LogOwner> {
  const open = db.selectFrom('steadyhand_conversations').select(['key', 'data']).where('closed', '=', 0);
  for (let after: string | undefined = ''; after !== undefined; ) {
    const rows: { key: string; data: string }[] = await open
      .where('key', '>', after)
      .orderBy('key')
      .limit(500)
      .execute();
    for (const { key, data } of rows) {
      const { id, agent, user, parentId, parentCallId, rootConversationId }: RecordedConversation = JSON.parse(data);
      const parent =
        parentId === undefined ? undefined : { id: parentId, rootId: rootConversationId, callId: parentCallId };
      yield { key, id, agent, user, parent };
    }
    after = rows.at(-1)?.key;
  }
}

export async function eraseConversation(db: Database, { dialect }: Location, erasure: Erasure) {
  const count = await erase(db, erasure);
  // SQLite has overwritten the rows in its main file, and its write-ahead log may still hold them.
  if (dialect === 'sqlite') await sql`pragma wal_checkpoint(truncate)`.execute(db);
  return count;
}
