import type { EntryOf, LogEntry } from './log.ts';
import type { TurnResult } from './turns.ts';
import type { Usage } from './usage.ts';
import type { Approver } from './user.ts';

/** The fields of each entry that the record keeps. They are listed, so that no new field takes words there unasked. */
const KEPT = {
  message_accepted: ['turnId'],
  message_refused: ['turnId', 'reason'],
  message_guarded: ['turnId', 'rule', 'late'],
  turn_started: ['turnId'],
  reply: ['turnId', 'model', 'contextTokens', 'rejected', 'rule'],
  call_requested: ['turnId', 'callId', 'tool', 'input'],
  attempt_started: [
    'turnId',
    'callId',
    'tool',
    'attempt',
    'effect',
    'input',
    'idempotencyKey',
    'key',
    'subAgent',
    'terms',
  ],
  attempt_failed: ['turnId', 'callId', 'tool', 'attempt', 'cause'],
  reconciled: ['turnId', 'callId', 'tool', 'finding'],
  call_deferred: ['turnId', 'callId', 'tool'],
  call_finished: ['turnId', 'callId', 'tool', 'outcome', 'attempts', 'reportTurnId', 'undeclared', 'rule', 'untrusted'],
  approval_requested: ['turnId', 'approval'],
  staff_preview: ['turnId', 'approvalId', 'staffPreview'],
  approval_settled: ['turnId', 'callId', 'tool', 'approvalId', 'outcome', 'waitedMs', 'rule'],
  decision: ['turnId', 'decision', 'result', 'rule'],
  write_unknown: ['turnId', 'write'],
  settlement: ['settlement', 'result'],
  notice_failed: ['noticeId'],
  reset: ['runId'],
  closed: ['reason'],
} as const satisfies { [Type in LogEntry['type']]?: readonly (keyof EntryOf<Type>)[] };

type Kept = typeof KEPT;
type Ending = Pick<TurnResult, 'status' | 'reason' | 'detail' | 'rule' | 'usage'>;

/** A log entry without messages and results. `text` is added only for a record that keeps messages. */
export type RecordEntry = { seq: number; at: number; text?: string } & (
  | { [Type in keyof Kept]: { type: Type } & Pick<EntryOf<Type>, Kept[Type][number] & keyof EntryOf<Type>> }[keyof Kept]
  | ({ type: 'turn_finished'; turnId: string } & Ending)
  | { type: 'spent'; turnId: string; model: string; usage: Usage }
  | { type: 'described'; title?: string; labels?: Record<string, string> }
  | { type: Exclude<LogEntry['type'], keyof Kept | 'turn_finished' | 'spent' | 'described'> }
);

export type RecordEntryOf<Type extends RecordEntry['type']> = Extract<RecordEntry, { type: Type }>;

export function forRecord(entry: LogEntry): RecordEntry {
  const { type, seq, at } = entry;
  if (entry.type === 'turn_finished') {
    const { status, reason, detail, rule, usage } = entry.result;
    return { type: 'turn_finished', seq, at, turnId: entry.turnId, status, reason, detail, rule, usage };
  }
  const fields: readonly string[] = { ...KEPT, spent: ['turnId', 'model', 'usage'] }[type as keyof Kept] ?? [];
  const kept = fields.map((field) => [field, (entry as unknown as Record<string, unknown>)[field]]);
  return { type, seq, at, ...Object.fromEntries(kept) };
}

/** Whose log it is. */
export interface LogOwner {
  /** The id of the conversation's first run. A conversation's own id can be used again, and this cannot. */
  key: string;
  id: string;
  agent: string;
  user: Approver;
  startedAt: number;
  /** Set for a sub-agent. Release 1 did not say which call it answers. */
  parent?: { id: string; rootId: string; callId?: string };
}

/** Consecutive entries of a log. Unless they begin it, the first is one that the record is thought to have. */
export interface Batch {
  owner: LogOwner;
  /** The run that has these entries. */
  runId: string;
  /** When the log was `length` entries long. Of two branches, the one that was seen later is the conversation's own. */
  asOf: number;
  length: number;
  entries: RecordEntry[];
}

export type Receipt =
  | { status: 'stored' }
  /** The record lacks earlier entries, or has those of another branch. */
  | { status: 'resend'; from: number }
  /** The conversation was deleted, or a reset has abandoned the batch's branch. */
  | { status: 'unwanted' };
