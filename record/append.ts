// Takes batches at least once and in any order, and keeps each entry once.
import { sql } from 'kysely';
import type { Batch, LogOwner, Receipt, RecordEntry } from '../contract/record-entries.ts';
import { joinBranches, withoutUnstored } from './branches.ts';
import { chunks } from './cells.ts';
import { LogRows } from './log-rows.ts';
import { noItems, Projection } from './projection.ts';
import type { Database } from './schema.ts';

const PAGE = 1000;

/** Makes the log's row if there is none, and holds its lock until the transaction ends. */
export const lockLog = (db: Database, log: string) =>
  db
    .insertInto('steadyhand_logs')
    .values({ log, length: 0, as_of: 0 })
    .onConflict((conflict) => conflict.column('log').doUpdateSet({ log }))
    .returningAll()
    .executeTakeFirstOrThrow();

const ownBranch = (db: Database, log: string) =>
  db.selectFrom('steadyhand_entries').where('log', '=', log).where('abandoned', '=', 0).orderBy('seq');

export async function* storedEntries(db: Database, log: string): AsyncGenerator<RecordEntry> {
  for (let from = 0; ; from += PAGE) {
    const rows = await ownBranch(db, log).select('data').where('seq', '>=', from).limit(PAGE).execute();
    for (const { data } of rows) yield JSON.parse(data);
    if (rows.length < PAGE) return;
  }
}

async function insertEntries(db: Database, log: string, runId: string, entries: RecordEntry[], abandoned: 0 | 1) {
  for (const chunk of chunks(entries)) {
    const rows = chunk.map(({ text: _text, ...entry }) => {
      return { log, seq: entry.seq, at: entry.at, run_id: runId, abandoned, data: JSON.stringify(entry) };
    });
    await db
      .insertInto('steadyhand_entries')
      .values(rows)
      .onConflict((conflict) => {
        const key = conflict.columns(['log', 'seq', 'at']);
        // A later reset can return to a branch that an earlier one abandoned.
        return abandoned ? key.doNothing() : key.doUpdateSet({ abandoned, run_id: runId });
      })
      .execute();
  }
}

/** The first stored entry that the batch's branch does not have. */
async function findFork(db: Database, { owner, entries, length, asOf }: Batch, storedLength: number) {
  const from = entries[0]?.seq ?? 0;
  if (from >= storedLength) return undefined;
  const query = ownBranch(db, owner.key).select(['seq', 'at', 'run_id']).where('seq', '>=', from);
  const stored = await query.limit(entries.length + 1).execute();
  return stored.find(({ seq, at }, index) =>
    // An entry that is older than a log which lacks it must be of another branch.
    index < entries.length ? entries[index]?.at !== at : seq >= length && at < asOf,
  );
}

type Fork = { seq: number; at: number; run_id: string };

/** Projects the conversation's own branch anew, and keeps what the abandoned one did. */
async function switchBranch(db: Database, { owner, runId }: Batch, fork: Fork, added: RecordEntry[]) {
  const rows = new LogRows(db, owner.key);
  await rows.conversation();
  const before = await rows.allItems();
  const pastFork = sql<boolean>`log = ${owner.key} and seq >= ${fork.seq} and abandoned = 0`;
  // A run's last entries are sent from within its last task. If a run forks from itself, that task failed and ran again.
  const neverStored = fork.run_id === runId;
  if (neverStored) {
    await db.deleteFrom('steadyhand_entries').where(pastFork).execute();
    await rows.deleteItems();
  } else await db.updateTable('steadyhand_entries').set({ abandoned: 1 }).where(pastFork).execute();
  const projection = new Projection(owner);
  for await (const entry of storedEntries(db, owner.key)) projection.read([entry]);
  // Stored entries have no text to make the messages from again.
  for (const [key, message] of before.messages)
    if (Date.parse(message.at) < fork.at) projection.items.messages.set(key, message);
  const joined = joinBranches(projection.read(added).items, neverStored ? withoutUnstored(before) : before);
  await rows.saveItems(joined);
  await rows.saveConversation(projection);
}

async function extend(db: Database, { owner }: Batch, isNew: boolean, added: RecordEntry[]): Promise<void> {
  const rows = new LogRows(db, owner.key);
  const projection = isNew
    ? new Projection(owner)
    : new Projection(owner, await rows.itemsFor(added), await rows.conversation());
  await rows.saveItems(projection.read(added).items);
  await rows.saveConversation(projection);
}

/** A record that has only now been told to keep messages has the entries, and lacks their text. */
async function addMessages(db: Database, owner: LogOwner, known: RecordEntry[]): Promise<void> {
  const { messages } = new Projection(owner).read(known.filter((entry) => entry.text !== undefined)).items;
  await new LogRows(db, owner.key).saveItems({ ...noItems(), messages });
}

/** Runs within a transaction. */
export async function append(db: Database, batch: Batch): Promise<Receipt> {
  const { owner, runId, entries, asOf } = batch;
  const head = await lockLog(db, owner.key);
  if (head.erased_at !== null) return { status: 'unwanted' };
  const from = entries[0]?.seq ?? 0;
  if (from > 0 && from >= head.length) return { status: 'resend', from: Math.max(0, head.length - 1) };
  const fork = await findFork(db, batch, head.length);
  if (fork && asOf < head.as_of) return { status: 'unwanted' };
  if (fork && fork.seq === from && from > 0) return { status: 'resend', from: 0 };

  const kept = fork?.seq ?? head.length;
  const added = entries.slice(kept - from);
  await addMessages(db, owner, entries.slice(0, kept - from));
  if (fork) await switchBranch(db, batch, fork, added);
  else if (added.length > 0) await extend(db, batch, head.length === 0, added);
  await insertEntries(db, owner.key, runId, added, 0);
  await db
    .updateTable('steadyhand_logs')
    .set({ length: kept + added.length, as_of: Math.max(asOf, head.as_of) })
    .where('log', '=', owner.key)
    .execute();
  return { status: 'stored' };
}

/** Runs within a transaction, once the conversation's own branch is stored past the point of the reset. */
export async function addAbandoned(db: Database, owner: LogOwner, runId: string, entries: RecordEntry[]) {
  const head = await lockLog(db, owner.key);
  if (head.erased_at !== null || head.length === 0) return;
  const rows = new LogRows(db, owner.key);
  await rows.saveItems(joinBranches(await rows.allItems(), new Projection(owner).read(entries).items));
  await insertEntries(db, owner.key, runId, entries, 1);
}
