import { sql } from 'kysely';
import type { Approver } from '../contract/user.ts';
import { lockLog } from './append.ts';
import { cell, chunks, tenantCell } from './cells.ts';
import { CONVERSATION_TABLES, type Database } from './schema.ts';

const PRUNED_AT_ONCE = 100;
/** No delivery is on its way for this long. */
const ERASED_LOG_KEPT_MS = 7 * 24 * 60 * 60_000;

async function deleteRows(db: Database, logs: string[]): Promise<void> {
  for (const chunk of chunks(logs))
    for (const table of CONVERSATION_TABLES) await db.deleteFrom(table).where('log', 'in', chunk).execute();
}

export interface Erasure {
  id: string;
  /** Logs that the record may not have yet. */
  keys: string[];
  /** Leaves alone what other users did under the same id. */
  user?: Approver;
}

/** The logs of every conversation with this id, and of the sub-agents below them. */
async function logsUnder(db: Database, id: string, user?: Approver): Promise<string[]> {
  const all = db.selectFrom('steadyhand_conversations').select(['log', 'conversation_id']);
  const conversations = user
    ? all.where('user_id', '=', cell(user.id)).where('tenant', '=', tenantCell(user.tenant))
    : all;
  const found = await conversations
    .where((is) => is.or([is('conversation_id', '=', id), is('root_id', '=', id)]))
    .execute();
  const [logs, ids] = [new Set(found.map(({ log }) => log)), new Set([id])];
  for (const parent of ids) {
    for (const child of await conversations.where('parent_id', '=', parent).execute()) {
      logs.add(child.log);
      ids.add(child.conversation_id);
    }
  }
  return [...logs];
}

/** Each log's row stays, marked, so that a delivery which was already on its way cannot bring the conversation back. */
export async function erase(db: Database, { id, keys, user }: Erasure): Promise<number> {
  const stored = await logsUnder(db, cell(id), user);
  const logs = [...new Set([...stored, ...keys])].sort();
  await db.transaction().execute(async (trx) => {
    for (const log of logs) await lockLog(trx, log);
    await deleteRows(trx, logs);
    for (const chunk of chunks(logs))
      await trx
        .updateTable('steadyhand_logs')
        .set({ length: 0, erased_at: Date.now() })
        .where('log', 'in', chunk)
        .execute();
  });
  return stored.length;
}

/** Conversations at the top that ended before this time, with no sub-agent at work and no write still unknown. */
const endedBefore = (db: Database, before: number) =>
  db
    .selectFrom('steadyhand_conversations as t')
    .where('t.at', '<', before)
    .where(
      sql<boolean>`t.conversation_id = t.root_id and not exists (
        select 1 from steadyhand_conversations c
        where c.root_id = t.root_id and (c.log = t.log or c.parent_id is not null)
          and (c.closed = 0 or c.updated_at >= ${before}
            or exists (select 1 from steadyhand_unknown_writes w where w.log = c.log and w.settled = 0)))`,
    );

export async function prunedBefore(db: Database): Promise<number> {
  const latest = db.selectFrom('steadyhand_prunes').select('cutoff').orderBy('cutoff', 'desc').limit(1);
  return (await latest.executeTakeFirst())?.cutoff ?? 0;
}

async function keepCutoff(db: Database, cutoff: number): Promise<void> {
  await db
    .insertInto('steadyhand_prunes')
    .values({ cutoff })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  await db.deleteFrom('steadyhand_prunes').where('cutoff', '<', cutoff).execute();
}

export async function prune(db: Database, before: number, dryRun: boolean): Promise<number> {
  if (dryRun) {
    const { count } = await endedBefore(db, before).select(db.fn.countAll().as('count')).executeTakeFirstOrThrow();
    return Number(count);
  }
  // First, so that nothing copies a conversation back while the others are being removed.
  await keepCutoff(db, before);
  let [count, since] = [0, Number.MIN_SAFE_INTEGER];
  for (;;) {
    const query = endedBefore(db, before).select(['t.log', 't.root_id', 't.at']).where('t.at', '>=', since);
    const roots = await query.orderBy('t.at').limit(PRUNED_AT_ONCE).execute();
    if (roots.length === 0) break;
    const subAgents = await db
      .selectFrom('steadyhand_conversations')
      .select('log')
      .where(
        'root_id',
        'in',
        roots.map((root) => root.root_id),
      )
      .where('parent_id', 'is not', null)
      .execute();
    const logs = [...roots, ...subAgents].map(({ log }) => log).sort();
    await db.transaction().execute(async (trx) => {
      for (const chunk of chunks(logs)) await trx.deleteFrom('steadyhand_logs').where('log', 'in', chunk).execute();
      await deleteRows(trx, logs);
    });
    count += roots.length;
    since = roots.at(-1)?.at ?? since;
  }
  const erasedBefore = Math.min(before, Date.now() - ERASED_LOG_KEPT_MS);
  await db.deleteFrom('steadyhand_logs').where('erased_at', '<', erasedBefore).execute();
  return count;
}
