import { type HeldContent, isAttachment, textOf } from './content.ts';
import type { EntryOf, LogEntry } from './log.ts';
import type { TurnResult } from './turns.ts';
import type { Approver } from './user.ts';
import type { WaitingCall } from './waiting.ts';

/** The fields of each entry that the record keeps. They are listed, so that no new field takes words there unasked. */
const KEPT = {
  message_accepted: ['turnId'],
  message_refused: ['turnId', 'reason'],
  message_guarded: ['turnId', 'rule', 'late'],
  turn_started: ['turnId'],
  joined: ['turnId', 'into'],
  told: ['turnId', 'from', 'reply', 'untrusted'],
  handed_off: ['turnId', 'handOff'],
  staff_message: ['turnId', 'by'],
  handed_back: ['turnId', 'by'],
  scheduled: ['turnId'],
  unscheduled: ['turnId', 'reason'],
  receipt: ['request', 'requestId', 'about', 'by', 'result'],
  spent: ['turnId', 'model', 'usage', 'askedAt'],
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
  call_progress: ['turnId', 'callId', 'tool'],
  call_deferred: ['turnId', 'callId', 'tool', 'why'],
  call_finished: ['turnId', 'callId', 'tool', 'outcome', 'attempts', 'reportTurnId', 'undeclared', 'rule', 'untrusted'],
  approval_requested: ['turnId', 'approval'],
  staff_preview: ['turnId', 'approvalId', 'staffPreview'],
  approval_settled: ['turnId', 'callId', 'tool', 'approvalId', 'outcome', 'waitedMs', 'rule'],
  decision: ['turnId', 'decision', 'result', 'rule', 'preview'],
  write_unknown: ['turnId', 'write'],
  settlement: ['settlement', 'result'],
  imported: ['messages', 'leftOut'],
  forked: ['sourceId', 'before'],
  history_guarded: ['messages', 'rules'],
  described: ['title', 'labels'],
  notice_failed: ['noticeId'],
  reset: ['runId'],
  closed: ['reason'],
} as const satisfies { [Type in LogEntry['type']]?: readonly (keyof EntryOf<Type>)[] };

type Kept = typeof KEPT;
type Ending = Pick<TurnResult, 'status' | 'reason' | 'detail' | 'rule' | 'usage'>;
type Wait = Pick<WaitingCall, 'turnId' | 'callId' | 'tool' | 'kind' | 'expiresAt'>;

/** A log entry without messages and results. `text` is added only for a record that keeps messages. */
export type RecordEntry = { seq: number; at: number; text?: string } & (
  | { [Type in keyof Kept]: { type: Type } & Pick<EntryOf<Type>, Kept[Type][number] & keyof EntryOf<Type>> }[keyof Kept]
  | ({ type: 'turn_finished'; turnId: string } & Ending)
  | ({ type: 'call_waiting' } & Wait)
  | { type: Exclude<LogEntry['type'], keyof Kept | 'turn_finished' | 'call_waiting'> }
);

export type RecordEntryOf<Type extends RecordEntry['type']> = Extract<RecordEntry, { type: Type }>;

/** What someone said in this entry. A blocked message says nothing. */
export function wordsOf(entry: LogEntry): HeldContent | undefined {
  if (entry.type === 'message_accepted' || entry.type === 'reply') return entry.content;
  if (entry.type === 'message_guarded') return entry.content ?? '';
  return entry.type === 'told' || entry.type === 'staff_message' ? entry.text : undefined;
}

function withoutWords(entry: LogEntry): RecordEntry {
  const { type, seq, at } = entry;
  if (entry.type === 'turn_finished') {
    const { status, reason, detail, rule, usage } = entry.result;
    return { type: 'turn_finished', seq, at, turnId: entry.turnId, status, reason, detail, rule, usage };
  }
  if (entry.type === 'call_waiting') {
    const { turnId, callId, tool, kind, expiresAt } = entry.call;
    return { type: 'call_waiting', seq, at, turnId, callId, tool, kind, expiresAt };
  }
  const fields: readonly string[] = KEPT[type as keyof Kept] ?? [];
  const kept = fields.map((field) => [field, (entry as unknown as Record<string, unknown>)[field]]);
  return { type, seq, at, ...Object.fromEntries(kept) };
}

/** With `withText`, content that segments hold must have been fetched. */
export function forRecord(entry: LogEntry, withText = false): RecordEntry {
  const words = withText ? wordsOf(entry) : undefined;
  const kept = withoutWords(entry);
  return words === undefined || isAttachment(words) ? kept : { ...kept, text: textOf(words) };
}

/** Whose log it is. */
export interface LogOwner {
  /** The id of the conversation's first run. A conversation's own id can be used again, and this cannot. */
  key: string;
  id: string;
  agent: string;
  user: Approver;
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

/** What a conversation asks its worker to copy: its log up to `length`. */
export interface Delivery extends Pick<Batch, 'owner' | 'asOf' | 'length'> {
  /** Those that the record is thought to lack, while they are small. */
  entries?: RecordEntry[];
  withText: boolean;
  /** The run that made the last delivery. If another makes this one, there was a reset. */
  knownRun?: string;
  /** The run that has the log, if not the one that asks. */
  runId?: string;
}

export type Receipt =
  | { status: 'stored' }
  /** The record lacks earlier entries, or has those of another branch. */
  | { status: 'resend'; from: number }
  /** The conversation was deleted, or a reset has abandoned the batch's branch. */
  | { status: 'unwanted' };
