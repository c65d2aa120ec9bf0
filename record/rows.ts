// The rows of each item.
import { type Need, tenantFor, unmetNeeds } from '../contract/approvals.ts';
import { isRecord } from '../contract/content.ts';
import type { InConversation } from '../contract/record.ts';
import { totalTokens, type Usage } from '../contract/usage.ts';
import { cell, folded, keyOf, tenantCell } from './cells.ts';
import type { ItemName, Items, Projection } from './projection.ts';
import type { Listed, Tables } from './schema.ts';

export const TABLE_OF = {
  calls: 'steadyhand_calls',
  approvals: 'steadyhand_approvals',
  decisions: 'steadyhand_decisions',
  unknownWrites: 'steadyhand_unknown_writes',
  refusals: 'steadyhand_refusals',
  messages: 'steadyhand_messages',
  costs: 'steadyhand_usage',
} as const satisfies Record<ItemName, keyof Tables>;

const listed = (log: string, key: string, at: string, of: InConversation, data: object = of): Listed => ({
  key,
  log,
  at: Date.parse(at),
  conversation_id: cell(of.conversationId),
  root_id: cell(of.rootConversationId),
  agent: cell(of.agent),
  tenant: tenantCell(of.user.tenant),
  user_id: cell(of.user.id),
  data: JSON.stringify(data),
});

/** Every value in JSON that holds no others, with its path. A list's items share the list's path. */
function* leaves(value: unknown, path = ''): Generator<[path: string, value: unknown]> {
  if (Array.isArray(value)) for (const item of value) yield* leaves(item, path);
  else if (isRecord(value))
    for (const [name, field] of Object.entries(value)) yield* leaves(field, path === '' ? name : `${path}.${name}`);
  else if (value !== undefined) yield [path, value];
}

const searchText = (...values: unknown[]): string =>
  folded([...leaves(values)].map(([, value]) => String(value)).join('\n'));

export const usageColumns = (usage: Usage) => ({
  input_tokens: usage.inputTokens,
  output_tokens: usage.outputTokens,
  cache_read_tokens: usage.cacheReadTokens,
  cache_write_tokens: usage.cacheWriteTokens,
  unpriced_tokens: usage.dollars === null ? totalTokens(usage) : 0,
  dollars: usage.dollars ?? 0,
});

export const ROW_OF: {
  [Name in ItemName]: (log: string, key: string, item: Items[Name]) => Tables[(typeof TABLE_OF)[Name]];
} = {
  calls: (log, key, call) => ({
    ...listed(log, key, call.requestedAt, call),
    call_id: cell(call.callId),
    tool: cell(call.tool),
    outcome: call.outcome ?? null,
  }),
  approvals: (log, key, approval) => ({
    ...listed(log, key, approval.requestedAt, approval),
    call_key: approval.callKey,
    tool: cell(approval.tool),
    outcome: approval.outcome,
    expires_at: Date.parse(approval.expiresAt),
  }),
  decisions: (log, key, decision) => ({
    ...listed(log, key, decision.at, decision),
    approval_key: keyOf(log, decision.approvalId ?? ''),
    approver_tenant: tenantCell(decision.approver?.tenant),
    approver_id: cell(decision.approver?.id ?? ''),
    status: decision.status,
  }),
  unknownWrites: (log, key, write) => ({
    ...listed(log, key, write.since, write),
    settled: write.settlement || write.abandoned ? 1 : 0,
    search_text: searchText(
      write.id,
      write.agent,
      write.tool,
      write.input,
      write.idempotencyKey,
      write.key,
      write.user,
    ),
  }),
  refusals: (log, key, refusal) => listed(log, key, refusal.at, refusal),
  messages: (log, key, message) => listed(log, key, message.at, message),
  costs: (log, key, cost) => ({
    ...listed(log, key, cost.at, cost),
    model: cell(cost.model ?? ''),
    day: cost.at.slice(0, 10),
    whole_turn: cost.wholeTurn ? 1 : 0,
    ...usageColumns(cost.usage),
  }),
};

export function conversationRow(log: string, { conversation, memory }: Projection): Tables['steadyhand_conversations'] {
  const { id, parentId, startedAt, updatedAt, status } = conversation;
  return {
    ...listed(log, log, startedAt, { ...conversation, conversationId: id }, conversation),
    parent_id: parentId === undefined ? null : cell(parentId),
    updated_at: Date.parse(updatedAt),
    closed: status === 'closed' ? 1 : 0,
    memory: JSON.stringify(memory),
  };
}

function numberIn(value: unknown): number | null {
  const number = typeof value === 'string' && /^\s*-?\d+(\.\d+)?\s*$/.test(value) ? Number(value) : value;
  return typeof number === 'number' && Number.isFinite(number) ? number : null;
}

export function valueRows(log: string, key: string, call: Items['calls']): Tables['steadyhand_call_values'][] {
  const rows = new Map<string, Tables['steadyhand_call_values']>();
  for (const [path, value] of [...leaves(call.input), ...leaves(call.terms, 'terms')]) {
    const row = { log, call_key: key, path: cell(path), text: cell(String(value)), number: numberIn(value) };
    rows.set(`${row.path}\0${row.text}`, row);
  }
  return [...rows.values()];
}

export function audienceRows(log: string, key: string, approval: Items['approvals']): Tables['steadyhand_audiences'][] {
  const { needs, votes, requester, outcome, requestedAt, expiresAt, settledAt = requestedAt } = approval;
  const endsAt = Date.parse(outcome === 'pending' ? expiresAt : settledAt);
  const common = { log, approval_key: key, requester_id: cell(requester.id), ends_at: endsAt };
  const { id, agent, tool, input, terms, preview, staffPreview } = approval;
  const forAll = [id, agent, tool, input, terms, preview, requester];
  const forStaff = [staffPreview, approval.decisions.map((one) => [one.input, one.preview])];
  const voters = votes.map((vote) => vote.approver);
  const unmet: Need[] = outcome === 'pending' ? unmetNeeds(needs, voters, requester) : [];
  const rows = new Map<string, Tables['steadyhand_audiences']>();
  // Two needs can name one role. The unmet come last, so that they decide.
  for (const need of [...needs, ...unmet]) {
    const who = {
      kind: need === 'user' ? ('user' as const) : ('role' as const),
      tenant: tenantCell(tenantFor(need, requester)),
      name: cell(need === 'user' ? requester.id : need.role),
    };
    const text = searchText(forAll, need === 'user' ? undefined : forStaff);
    rows.set(JSON.stringify(who), { ...common, ...who, waiting: unmet.includes(need) ? 1 : 0, search_text: text });
  }
  for (const voter of outcome === 'pending' ? voters : []) {
    const who = { kind: 'voter' as const, tenant: tenantCell(voter.tenant), name: cell(voter.id) };
    rows.set(JSON.stringify(who), { ...common, ...who, waiting: 0, search_text: '' });
  }
  return [...rows.values()];
}
