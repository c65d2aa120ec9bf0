import { sql } from 'kysely';
import type { Checked, RecordedCall, RecordedConversation, UsageFilter, UsageTotal } from '../contract/record.ts';
import { addUsage, NO_USAGE, type Usage } from '../contract/usage.ts';
import { cell, fromCell } from './cells.ts';
import { matching } from './lists.ts';
import type { Cost } from './projection.ts';
import { usageColumns } from './rows.ts';
import type { Database } from './schema.ts';

const GROUPS = {
  agent: ['agent'],
  model: ['model'],
  user: ['user_id', 'tenant'],
  tenant: ['tenant'],
  day: ['day'],
} as const;

const SUMS = {
  inputTokens: 'input_tokens',
  outputTokens: 'output_tokens',
  cacheReadTokens: 'cache_read_tokens',
  cacheWriteTokens: 'cache_write_tokens',
  unpricedTokens: 'unpriced_tokens',
  dollars: 'dollars',
} as const;

/** Days come newest first, and everything else dearest first. */
export async function usageTotals(db: Database, filter: Checked<UsageFilter>): Promise<UsageTotal[]> {
  const [column, second] = GROUPS[filter.by];
  const sums = Object.entries(SUMS).map(([name, summed]) => sql<string>`sum(${sql.ref(summed)})`.as(name));
  const rows: Record<string, string>[] = await db
    .selectFrom('steadyhand_usage as t')
    .select([...GROUPS[filter.by], ...sums])
    .where(sql<boolean>`${sql.join([sql`1 = 1`, ...matching(filter)], sql` and `)}`)
    .groupBy([...GROUPS[filter.by]])
    .orderBy(column, filter.by === 'day' ? 'desc' : 'asc')
    .execute();
  const totals = rows.map((row): UsageTotal => {
    const amounts = Object.fromEntries(Object.keys(SUMS).map((name) => [name, Number(row[name])]));
    return {
      key: fromCell(row[column] ?? '') || null,
      ...(second && row[second] && { tenant: fromCell(row[second]) }),
      ...(amounts as Record<keyof typeof SUMS, number>),
      // A sum of floats ends in noise that depends on the order of the rows.
      dollars: Number(Number(row.dollars).toFixed(9)),
    };
  });
  return filter.by === 'day' ? totals : totals.sort((a, b) => b.dollars - a.dollars);
}

const less = (total: Usage, part: Usage): Usage => ({
  inputTokens: Math.max(0, total.inputTokens - part.inputTokens),
  outputTokens: Math.max(0, total.outputTokens - part.outputTokens),
  cacheReadTokens: Math.max(0, total.cacheReadTokens - part.cacheReadTokens),
  cacheWriteTokens: Math.max(0, total.cacheWriteTokens - part.cacheWriteTokens),
  dollars: total.dollars === null ? null : Math.max(0, total.dollars - (part.dollars ?? 0)),
});

/** A sub-agent that release 1 started does not name its call. */
const answers = (child: RecordedConversation, call: RecordedCall): boolean =>
  child.parentCallId === undefined
    ? child.agent === (call.subAgent ?? call.tool) &&
      call.requestedAt <= child.startedAt &&
      child.startedAt <= (call.finishedAt ?? '')
    : child.parentCallId === call.callId;

/**
 * A whole turn's usage includes the sub-agents that it waited for, and those have rows of their own. So it is stored
 * less those that the record has. This runs after either side has been stored, and may run any number of times.
 */
export async function subtractSubAgents(db: Database, conversationId: string): Promise<void> {
  const id = cell(conversationId);
  const logs = db.selectFrom('steadyhand_conversations').select('log').where('conversation_id', '=', id);
  const read = async <Item>(query: { execute(): Promise<{ key: string; data: string }[]> }) =>
    (await query.execute()).map(({ key, data }) => ({ key, ...(JSON.parse(data) as Item) }));
  const from = (table: 'steadyhand_usage' | 'steadyhand_calls') =>
    db.selectFrom(table).select(['key', 'data']).where('log', 'in', logs);

  const turns = await read<Cost>(from('steadyhand_usage').where('whole_turn', '=', 1));
  if (turns.length === 0) return;
  const children = await read<RecordedConversation>(
    db.selectFrom('steadyhand_conversations').select(['key', 'data']).where('parent_id', '=', id),
  );
  if (children.length === 0) return;
  const calls = (await read<RecordedCall>(from('steadyhand_calls'))).filter((call) => call.attempts > 0);
  const delegated = new Map<string, Usage>();
  for (const child of children) {
    const call = calls.find((one) => answers(child, one));
    if (call && !call.background)
      delegated.set(call.turnId, addUsage(delegated.get(call.turnId) ?? NO_USAGE, child.usage));
  }
  for (const { key, turnId, usage } of turns) {
    const part = delegated.get(turnId);
    if (!part) continue;
    await db
      .updateTable('steadyhand_usage')
      .set(usageColumns(less(usage, part)))
      .where('key', '=', key)
      .execute();
  }
}
