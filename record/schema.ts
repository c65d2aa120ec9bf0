import type { Kysely } from 'kysely';

// Times are epoch milliseconds and flags are 0 or 1, so that one query serves both databases. Text that is searched is
// written by `cell`. `data` is JSON, and holds the item as the client gives it.

/** `log` is the conversation's key. */
interface OfLog {
  log: string;
}

/** What every list is filtered and ordered by. People without a tenant have the tenant ''. */
export interface Listed extends OfLog {
  key: string;
  at: number;
  conversation_id: string;
  root_id: string;
  agent: string;
  tenant: string;
  user_id: string;
  data: string;
}

export interface Tables {
  steadyhand_format: { version: number };
  /** One row for each log, which its writers lock. An erased log keeps this row and nothing else. */
  steadyhand_logs: OfLog & { length: number; as_of: number; erased_at: number | null };
  /** Two branches never have an entry at the same position and time. */
  steadyhand_entries: OfLog & { seq: number; at: number; run_id: string; abandoned: number; data: string };
  steadyhand_conversations: Listed & {
    parent_id: string | null;
    updated_at: number;
    closed: number;
    /** What the projection carries from one batch to the next. */
    memory: string;
  };
  steadyhand_labels: OfLog & { name: string; value: string };
  steadyhand_calls: Listed & { call_id: string; tool: string; outcome: string | null };
  /** Each value in a call's arguments and terms. Text that reads as a number is also stored as one. */
  steadyhand_call_values: OfLog & { call_key: string; path: string; text: string; number: number | null };
  steadyhand_approvals: Listed & {
    call_key: string;
    tool: string;
    outcome: string;
    expires_at: number;
  };
  /**
   * Who may decide an approval: one row for each need, `waiting` while that is unmet, and while the approval waits one
   * for each voter. `name` is an id or a role. `ends_at` is the deadline, or when it was settled.
   */
  steadyhand_audiences: OfLog & {
    approval_key: string;
    kind: 'user' | 'role' | 'voter';
    tenant: string;
    name: string;
    waiting: number;
    requester_id: string;
    ends_at: number;
    /** What this audience may find it by, in lower case. */
    search_text: string;
  };
  steadyhand_decisions: Listed & {
    approval_key: string;
    approver_tenant: string;
    approver_id: string;
    status: string;
  };
  steadyhand_unknown_writes: Listed & { settled: number; search_text: string };
  steadyhand_refusals: Listed;
  steadyhand_messages: Listed;
  /** One row for each request to the model. `whole_turn` marks the turns of a log that does not list its requests. */
  steadyhand_usage: Listed & {
    model: string;
    day: string;
    whole_turn: number;
    input_tokens: number;
    output_tokens: number;
    cache_read_tokens: number;
    cache_write_tokens: number;
    unpriced_tokens: number;
    dollars: number;
  };
  /** What ended before the latest cutoff is not copied from Temporal again. */
  steadyhand_prunes: { cutoff: number };
  /** The HTTP API's, in Postgres. A key is a hash, and a row means nothing after `until`. */
  steadyhand_request_counts: { key: string; count: number; until: number };
  steadyhand_sign_outs: { key: string; until: number };
}

export type Database = Kysely<Tables>;

/** The tables that hold something of a conversation. */
export const CONVERSATION_TABLES = [
  'steadyhand_entries',
  'steadyhand_labels',
  'steadyhand_calls',
  'steadyhand_call_values',
  'steadyhand_approvals',
  'steadyhand_audiences',
  'steadyhand_decisions',
  'steadyhand_unknown_writes',
  'steadyhand_refusals',
  'steadyhand_messages',
  'steadyhand_usage',
  'steadyhand_conversations',
] as const;
