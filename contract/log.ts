import type { Approval, ApprovalOutcome, Decision, DecisionResult } from './approvals.ts';
import type { Blank, HeldContent } from './content.ts';
import type { PolicyRule } from './policy.ts';
import type { MessageRefusal, TurnResult } from './turns.ts';
import type { Effect, Settlement, SettlementResult, UnknownWrite } from './writes.ts';

/** What the model reads ahead of the messages. Thinking signatures are bound to it, so it is recorded. */
export interface Setup {
  system: string;
  tools: object[];
  /** The server tools that were untrusted when this was recorded. The model is not sent it. */
  untrusted?: string[];
}

export type CallOutcome =
  | 'ok'
  /** The same write had already run, and this call got its result. */
  | 'repeat'
  /** The tool said no, with a `ToolError`. */
  | 'error'
  /** No attempts were left, and nothing was changed. */
  | 'unavailable'
  | 'unknown'
  /** Refused by a check: unknown tool, bad arguments, an invented id. */
  | 'rejected'
  | 'denied'
  | 'expired'
  | 'sign_in_required'
  /** Held back by a cap, an interrupt or an unknown write. */
  | 'not_run';

export const succeeded = (outcome: CallOutcome): boolean => outcome === 'ok' || outcome === 'repeat';

interface OfCall {
  turnId: string;
  callId: string;
  tool: string;
}

/**
 * A change to what the model reads. `media` and `content` apply to the messages recorded from `from` up to `to`.
 * Release 1's clients empty the range of any change that they do not know, so newer changes give an empty one.
 */
export type Amendment = { from: number; to: number } & (
  | { change: 'media' | 'content' | 'thinking' }
  /** The API cannot read these uploaded files. */
  | { change: 'files'; fileIds: string[] }
  /** Only the newest `keep` images stay. */
  | { change: 'images'; keep: number }
  /** The code container has expired. */
  | { change: 'container' }
  /** Imitations of the runtime's marker are removed from the messages recorded at or after `since`. */
  | { change: 'imitations'; since: number }
);

/** A call that changed something, or may have. `input` and `result` are excerpts. */
export interface WriteRecord {
  tool: string;
  callId: string;
  input: string;
  status: 'done' | 'unknown' | 'partial' | 'started';
  result?: string;
  /** The id by which an operator settles it. */
  writeId?: string;
  subAgent?: boolean;
}

export interface WriteCount {
  tool: string;
  done: number;
  inDoubt: number;
}

/** The writes in the log before position `to`. Those for which there is no room are only counted. */
export interface WriteLedger {
  to: number;
  listed: WriteRecord[];
  counted: WriteCount[];
}

/** What the model reads in place of the messages before `keepFrom`. */
export interface Compaction {
  setup: Setup;
  summary: string;
  keepFrom: number;
  writes?: WriteLedger;
  /** No summary could be had, so `summary` is the previous one, if any. */
  leftOut?: boolean;
  /** With `leftOut`: the user's latest message, if that went too. */
  request?: string;
}

/** Arguments in these entries have their secret fields masked. Only `reply` holds them in clear. */
export type Entry<C = HeldContent> =
  | { type: 'setup'; setup: Setup }
  | { type: 'message_accepted'; turnId: string; content: C }
  | { type: 'message_refused'; turnId: string; reason: MessageRefusal }
  | { type: 'turn_started'; turnId: string }
  /**
   * A guard replaced the message with `content`, or blocked it. The model never reads what was sent. `late` is set if
   * the message's turn had already ended.
   */
  | { type: 'message_guarded'; turnId: string; rule: PolicyRule; content?: C; late?: boolean }
  | { type: 'turn_finished'; turnId: string; result: TurnResult }
  /** Something that the runtime tells the model. */
  | { type: 'remark'; text: string }
  | {
      type: 'reply';
      turnId: string;
      content: C;
      blanks?: Blank[];
      /** The answer failed the agent's `output`. The model reads it, and viewers do not. */
      rejected?: boolean;
      /** The guard that changed its text. */
      rule?: PolicyRule;
      /** No guard has seen the thinking, so events leave it out. */
      hidesThinking?: boolean;
      model: string;
      contextTokens: number;
      container?: Container;
    }
  | { type: 'amended'; amendment: Amendment }
  | ({ type: 'compacted' } & Compaction)
  | (OfCall & { type: 'call_requested'; input: unknown })
  | (OfCall & {
      type: 'attempt_started';
      attempt: number;
      effect: Effect;
      input: unknown;
      idempotencyKey?: string;
      key?: string;
      /** The agent that it hands the call to. Whatever that answers, it may have changed something. */
      subAgent?: string;
      /** What the tool's `terms` had returned. */
      terms?: unknown;
    })
  | (OfCall & { type: 'attempt_failed'; attempt: number; cause: string })
  | (OfCall & { type: 'reconciled'; finding: 'applied' | 'not_applied' | 'unknown' })
  /** Answered with "waiting for approval". Its `call_finished` comes later and names the turn that reports it. */
  | (OfCall & { type: 'call_deferred' })
  | (OfCall & {
      type: 'call_finished';
      outcome: CallOutcome;
      attempts: number;
      content: C;
      note?: string;
      reportTurnId?: string;
      /** Nothing vouches for the tool's name but the model. */
      undeclared?: boolean;
      /** What refused the call, or changed or withheld its result. */
      rule?: PolicyRule;
      /** An outsider can have written the content. */
      untrusted?: boolean;
    })
  | { type: 'approval_requested'; turnId: string; approval: Approval }
  /** Its own entry, so that nothing which shows an approval to the user can carry it along. */
  | { type: 'staff_preview'; turnId: string; approvalId: string; staffPreview: string }
  | (OfCall & {
      type: 'approval_settled';
      approvalId: string;
      outcome: ApprovalOutcome;
      waitedMs: number;
      rule?: PolicyRule;
    })
  /** `rule` refused the decision's edit. */
  | { type: 'decision'; turnId?: string; decision: Partial<Decision>; result: DecisionResult; rule?: PolicyRule }
  | { type: 'write_unknown'; turnId: string; write: UnknownWrite }
  | { type: 'settlement'; settlement: Partial<Settlement>; result: SettlementResult }
  /** The whole description after a change, so what it lacks has been removed. */
  | { type: 'described'; title?: string; labels?: Record<string, string> }
  | { type: 'notice_failed'; noticeId: string }
  | { type: 'reset'; runId: string }
  | { type: 'closed'; reason: CloseReason };

export type CloseReason = 'closed' | 'idle' | 'cancelled' | 'finished' | 'terminated';

export interface Container {
  id: string;
  expiresAt: string;
}

/**
 * A conversation is one append-only log. The transcript, the model's context, events and the audit record are all
 * read from it. `seq` counts from 0 with no gaps, across runs; `at` is in epoch milliseconds.
 */
export type LogEntry<C = HeldContent> = Entry<C> & { seq: number; at: number };

export type EntryOf<Type extends Entry['type'], C = HeldContent> = Extract<LogEntry<C>, { type: Type }>;

const MODEL_READS: ReadonlySet<Entry['type']> = new Set([
  'setup',
  'message_accepted',
  'turn_started',
  'message_guarded',
  'remark',
  'reply',
  'amended',
  'compacted',
  'call_deferred',
  'call_finished',
]);

export const modelReads = (entry: LogEntry): boolean => MODEL_READS.has(entry.type);

/** The entries from `from` up to `to`, held by a segment. */
export interface SegmentRef {
  id: string;
  from: number;
  to: number;
}

export interface LogRequest {
  from: number;
  onlyWhatModelReads?: boolean;
}

export interface LogPage {
  /** Segments that hold the requested entries which come before `entries`. */
  sealed: SegmentRef[];
  entries: LogEntry[];
  next: number;
  end: number;
}

export type Lookup = { turnId: string } | { decisionId: string } | { settlementId: string };

export type LookupResult =
  { kind: 'pending' } | { kind: 'found'; entry: LogEntry } | { kind: 'missing'; sealed: SegmentRef[] };

/** Whether the entry is the last word on a turn, a decision or a settlement. */
export function answers(entry: LogEntry, lookup: Lookup): boolean {
  if ('turnId' in lookup) {
    return (entry.type === 'turn_finished' || entry.type === 'message_refused') && entry.turnId === lookup.turnId;
  }
  if ('decisionId' in lookup) return entry.type === 'decision' && entry.result.decisionId === lookup.decisionId;
  return entry.type === 'settlement' && entry.result.settlementId === lookup.settlementId;
}
