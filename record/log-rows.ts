import { sql } from 'kysely';
import type { RecordEntry } from '../contract/record-entries.ts';
import { cell, chunks, keyOf } from './cells.ts';
import { decisionKey, type ItemMaps, type ItemName, type Items, noItems, type Projection } from './projection.ts';
import { audienceRows, conversationRow, ROW_OF, TABLE_OF, valueRows } from './rows.ts';
import type { Database, Tables } from './schema.ts';

const NAMES = Object.keys(TABLE_OF) as ItemName[];
const DETAILS_OF = { calls: 'steadyhand_call_values', approvals: 'steadyhand_audiences' } as const;

/** The ids of the calls, and the keys of the other items, that these entries may change. */
function spokenOf(log: string, entries: RecordEntry[]) {
  const found = { calls: [] as string[], approvals: [] as string[], decisions: [] as string[] };
  for (const entry of entries) {
    if ('callId' in entry) found.calls.push(cell(entry.callId));
    if ('approvalId' in entry) found.approvals.push(keyOf(log, entry.approvalId));
    if (entry.type === 'approval_requested') {
      found.calls.push(cell(entry.approval.callId));
      found.approvals.push(keyOf(log, entry.approval.id));
    }
    if (entry.type !== 'decision') continue;
    found.approvals.push(keyOf(log, entry.decision.approvalId ?? ''));
    found.decisions.push(decisionKey(log, entry));
  }
  return found;
}

/** One log's rows within a transaction that has locked it. It writes only what differs from what it has read. */
export class LogRows {
  readonly #db: Database;
  readonly #log: string;
  /** The `data` of each row that was read, by table and key. */
  readonly #read = new Map<string, string>();
  #labels = '{}';

  constructor(db: Database, log: string) {
    this.#db = db;
    this.#log = log;
  }

  async conversation(): Promise<Pick<Projection, 'conversation' | 'memory'> | undefined> {
    const query = this.#db.selectFrom('steadyhand_conversations').select(['data', 'memory']);
    const row = await query.where('key', '=', this.#log).executeTakeFirst();
    if (!row) return undefined;
    const conversation = JSON.parse(row.data);
    this.#labels = JSON.stringify(conversation.labels);
    return { conversation, memory: JSON.parse(row.memory) };
  }

  async #load(items: ItemMaps, name: ItemName, only?: { column: 'key' | 'call_id'; values: string[] }): Promise<void> {
    for (const values of only ? chunks([...new Set(only.values)]) : [[]]) {
      const rows = await this.#db
        .selectFrom(TABLE_OF[name])
        .select(['key', 'data'])
        .where('log', '=', this.#log)
        .$if(only !== undefined, (query) => query.where(sql.ref(only?.column ?? ''), 'in', values))
        .orderBy('at')
        .execute();
      for (const { key, data } of rows) {
        this.#read.set(`${name} ${key}`, data);
        items[name].set(key, JSON.parse(data));
      }
    }
  }

  async allItems(): Promise<ItemMaps> {
    const items = noItems();
    for (const name of NAMES) await this.#load(items, name);
    return items;
  }

  async itemsFor(entries: RecordEntry[]): Promise<ItemMaps> {
    const [items, { calls, approvals, decisions }] = [noItems(), spokenOf(this.#log, entries)];
    const writes = entries.flatMap((entry) =>
      entry.type === 'settlement' ? [keyOf(this.#log, entry.settlement.writeId ?? '')] : [],
    );
    await this.#load(items, 'unknownWrites', { column: 'key', values: writes });
    for (const { callId } of items.unknownWrites.values()) calls.push(cell(callId));
    const edited = entries.flatMap((entry) =>
      entry.type === 'decision' && entry.decision.input !== undefined
        ? [keyOf(this.#log, entry.decision.approvalId ?? '')]
        : [],
    );
    await this.#load(items, 'approvals', { column: 'key', values: edited });
    for (const { callId } of items.approvals.values()) calls.push(cell(callId));
    await this.#load(items, 'calls', { column: 'call_id', values: calls });
    for (const { approvalId } of items.calls.values()) if (approvalId) approvals.push(keyOf(this.#log, approvalId));
    await this.#load(items, 'approvals', { column: 'key', values: approvals });
    await this.#load(items, 'decisions', { column: 'key', values: decisions });
    return items;
  }

  async deleteItems(): Promise<void> {
    for (const table of [...Object.values(TABLE_OF), ...Object.values(DETAILS_OF)])
      await this.#db.deleteFrom(table).where('log', '=', this.#log).execute();
    this.#read.clear();
  }

  async #insert<Table extends keyof Tables>(table: Table, rows: Tables[Table][]): Promise<void> {
    for (const chunk of chunks(rows as Tables[keyof Tables][]))
      await this.#db
        .insertInto(table as keyof Tables)
        .values(chunk)
        .execute();
  }

  async #upsert(table: (typeof TABLE_OF)[ItemName] | 'steadyhand_conversations', rows: object[]): Promise<void> {
    const changes = Object.fromEntries(Object.keys(rows[0] ?? {}).map((name) => [name, sql.ref(`excluded.${name}`)]));
    for (const chunk of chunks(rows as Tables[typeof table][])) {
      await this.#db
        .insertInto(table)
        .values(chunk)
        .onConflict((conflict) => {
          const update = conflict.column('key').doUpdateSet(changes);
          // A message that comes again must not undo what a guard has since made of it.
          return table === 'steadyhand_messages'
            ? update.where(sql<boolean>`excluded.at >= ${sql.table(table)}.at`)
            : update;
        })
        .execute();
    }
  }

  async #saveChanged<Name extends ItemName>(name: Name, items: ItemMaps): Promise<[string, Items[Name]][]> {
    const changed = [...(items[name] as Map<string, Items[Name]>)].filter(
      ([key, item]) => JSON.stringify(item) !== this.#read.get(`${name} ${key}`),
    );
    const rows = changed.map(([key, item]) => ROW_OF[name](this.#log, key, item));
    await this.#upsert(TABLE_OF[name], rows);
    return changed;
  }

  async #deleteDetails(name: 'calls' | 'approvals', keys: string[]): Promise<void> {
    const column = sql.ref(name === 'calls' ? 'call_key' : 'approval_key');
    for (const chunk of chunks(keys.filter((key) => this.#read.has(`${name} ${key}`))))
      await this.#db.deleteFrom(DETAILS_OF[name]).where('log', '=', this.#log).where(column, 'in', chunk).execute();
  }

  async saveItems(items: ItemMaps): Promise<void> {
    const log = this.#log;
    const calls = await this.#saveChanged('calls', items);
    const approvals = await this.#saveChanged('approvals', items);
    for (const name of NAMES) if (name !== 'calls' && name !== 'approvals') await this.#saveChanged(name, items);
    await this.#deleteDetails(
      'calls',
      calls.map(([key]) => key),
    );
    await this.#insert(
      'steadyhand_call_values',
      calls.flatMap(([key, call]) => valueRows(log, key, call)),
    );
    await this.#deleteDetails(
      'approvals',
      approvals.map(([key]) => key),
    );
    await this.#insert(
      'steadyhand_audiences',
      approvals.flatMap(([key, one]) => audienceRows(log, key, one)),
    );
  }

  async saveConversation(projection: Projection): Promise<void> {
    const [log, { labels }] = [this.#log, projection.conversation];
    await this.#upsert('steadyhand_conversations', [conversationRow(log, projection)]);
    if (JSON.stringify(labels) === this.#labels) return;
    await this.#db.deleteFrom('steadyhand_labels').where('log', '=', log).execute();
    const rows = Object.entries(labels).map(([name, value]) => ({ log, name: cell(name), value: cell(value) }));
    await this.#insert('steadyhand_labels', rows);
  }
}
