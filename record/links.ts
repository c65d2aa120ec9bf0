// A filter on another table can be met from either side. SQLite has no statistics to choose by, those of Postgres mix
// all arguments, and the wrong side costs seconds in a large record. So a short look at the other table chooses.
import { type RawBuilder, SqliteAdapter, sql } from 'kysely';
import type { Database } from './schema.ts';

type Sql = RawBuilder<unknown>;

/** Keeps the rows of the listed table, `t`, that a row of another table points to. */
export interface Link {
  /** The other table, with an alias. */
  table: Sql;
  /** Its column that holds the listed row's key. */
  key: Sql;
  /** Joins it to `t` by one of its indexes. */
  join: Sql;
  /** Picks its rows. */
  test: Sql;
  /** A further test, which may read `t`. */
  also?: Sql;
}

/** So many rows can be fetched and sorted for a page. With more, the newest rows of the list soon fill one. */
const FEW = 5_000;

/** `limit` keeps Postgres from making a join of it, and `case` keeps both databases on the join's index. */
export const forEachRow = ({ table, join, test, also = sql`1 = 1` }: Link): Sql =>
  sql`(select 1 from ${table} where ${join} and case when ${test} and ${also} then 1 else 0 end = 1 limit 1) is not null`;

/** One parameter, as a list may have twenty such conditions. */
const oneOf = (db: Database, keys: string[]): Sql =>
  db.getExecutor().adapter instanceof SqliteAdapter
    ? sql`t.key in (select value from json_each(${JSON.stringify(keys)}))`
    : sql`t.key = any(${keys})`;

export async function fromCheaperSide(db: Database, link: Link): Promise<Sql> {
  const { table, key, test, also } = link;
  const found = sql<{ key: string }>`select ${key} as key from ${table} where ${test} limit ${sql.lit(FEW + 1)}`;
  const keys = (await found.execute(db)).rows.map((row) => row.key);
  if (keys.length > FEW) return forEachRow(link);
  return also ? sql`${oneOf(db, keys)} and ${forEachRow(link)}` : oneOf(db, keys);
}
