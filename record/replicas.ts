// What the HTTP API's replicas share in Postgres. Times are the database's, as the replicas' clocks may differ.
import { createHash } from 'node:crypto';
import { sql } from 'kysely';
import type { Database } from './schema.ts';

const NOW = sql<number>`(extract(epoch from statement_timestamp()) * 1000)::bigint`;
const MINUTE_MS = 60_000;
/** A replica whose clock is behind still takes a session that the database thinks has expired. */
const SIGN_OUT_KEPT_MS = 60 * MINUTE_MS;

const hashOf = (text: string): string => createHash('sha256').update(text).digest('base64url');

const sweptAt = new WeakMap<Database, number>();

async function sweepCounts(db: Database): Promise<void> {
  if (Date.now() - (sweptAt.get(db) ?? 0) < MINUTE_MS) return;
  sweptAt.set(db, Date.now());
  await sql`delete from steadyhand_request_counts where key in (
    select key from steadyhand_request_counts where until <= ${NOW} for update skip locked)`.execute(db);
}

export async function countRequest(db: Database, key: string): Promise<{ count: number; msLeft: number }> {
  await sweepCounts(db);
  const isOver = sql`steadyhand_request_counts.until <= ${NOW}`;
  return db
    .insertInto('steadyhand_request_counts')
    .values({ key: hashOf(key), count: 1, until: sql`${NOW} + ${MINUTE_MS}` })
    .onConflict((conflict) =>
      conflict.column('key').doUpdateSet({
        count: sql`case when ${isOver} then 1 else steadyhand_request_counts.count + 1 end`,
        until: sql`case when ${isOver} then excluded.until else steadyhand_request_counts.until end`,
      }),
    )
    .returning(['count', sql<number>`until - ${NOW}`.as('msLeft')])
    .executeTakeFirstOrThrow();
}

export async function signOut(db: Database, sessionId: string, until: number): Promise<void> {
  await db
    .insertInto('steadyhand_sign_outs')
    .values({ key: hashOf(sessionId), until: until + SIGN_OUT_KEPT_MS })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  await db.deleteFrom('steadyhand_sign_outs').where('until', '<', NOW).execute();
}

export async function isSignedOut(db: Database, sessionId: string): Promise<boolean> {
  const query = db.selectFrom('steadyhand_sign_outs').select('key').where('key', '=', hashOf(sessionId));
  return (await query.executeTakeFirst()) !== undefined;
}
