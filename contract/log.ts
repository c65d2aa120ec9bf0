import type { Approval, ApprovalOutcome, Decision, DecisionResult } from './approvals.ts';
import type { Blank, HeldContent, Message } from './content.ts';
import type { PolicyRule } from './policy.ts';
import type { Receipt, RequestHead } from './receipts.ts';
import type { MessageRefusal, TurnResult } from './turns.ts';
import type { Usage } from './usage.ts';
import type { Approver } from './user.ts';
import type { WaitingCall } from './waiting.ts';
import type { ConversationNews, HandOff, ScheduledNews } from './waking.ts';
import type { Effect, Settlement, SettlementResult, SourceBlocker, UnknownWrite } from './writes.ts';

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

/** A write that a fork's source made. `knownAt` is the position at which the fork's model reads of its outcome. */
export type ForkedWrite = WriteRecord & { knownAt: number };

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

/** Words that reached the model as the runtime's own. `by` is the id of a member of staff. */
export interface Statement {
  from: 'backend' | 'staff' | 'staff_note' | 'context';
  by?: string;
  text: string;
}

/** The statements that a summary replaces, oldest first. Those for which there is no room are only counted. */
export interface SaidBefore {
  listed: Statement[];
  older: number;
}

/** A call in the background, or a follow-up that is not due yet. `input` and `note` are excerpts. */
export type Outstanding = { callId: string } & (
  | { kind: 'approval' | 'call'; tool: string; input: string }
  | { kind: 'follow_up'; at: string; note: string }
);

/** What the model reads in place of the messages before `keepFrom`. */
export interface Compaction {
  setup: Setup;
  summary: string;
  keepFrom: number;
  writes?: WriteLedger;
  said?: SaidBefore;
  outstanding?: Outstanding[];
  /** No summary could be had, so `summary` is the previous one, if any. */
  leftOut?: boolean;
  /** With `leftOut`: the user's latest message, if that went too. */
  request?: string;
}

/** Arguments in these entries have their secret fields masked. Only `reply` holds them in clear. */
export type Entry<C = HeldContent> =
  | { type: 'setup'; setup: Setup }
  | { type: 'message_accepted'; turnId: string; content: C; context?: string }
  | { type: 'message_refused'; turnId: string; reason: MessageRefusal }
  | { type: 'turn_started'; turnId: string }
  /**
   * What was queued as `turnId` is put before the model without a turn of its own: a steering message joins the turn
   * `into`, and anything else is read in the next turn.
   */
  | { type: 'joined'; turnId: string; into?: string }
  /** What the agent's `context` gave for this turn. */
  | { type: 'context'; turnId: string; text: string }
  /** These four are queued as messages are, and reach the model with their `turn_started` or `joined`. */
  | ({ type: 'told'; turnId: string } & Omit<ConversationNews, 'id'>)
  | { type: 'handed_off'; turnId: string; handOff: HandOff }
  | { type: 'staff_message'; turnId: string; by: Approver; text: string }
  /** Without `by`, the hand-off expired. */
  | { type: 'handed_back'; turnId: string; by?: Approver; note?: string }
  | { type: 'scheduled'; turnId: string; news: ScheduledNews }
  | { type: 'unscheduled'; turnId: string; reason: 'cancelled' | 'closed' }
  | ({ type: 'receipt' } & RequestHead & { result: Receipt })
  /**
   * A guard replaced the message with `content`, or blocked it. The model never reads what was sent. `late` is set if
   * the message's turn had already ended.
   */
  | { type: 'message_guarded'; turnId: string; rule: PolicyRule; content?: C; late?: boolean }
  /** `joined` are the steering messages that share this result. */
  | { type: 'turn_finished'; turnId: string; result: TurnResult; joined?: string[] }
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
  /** What a request to the model cost. Only a conversation that delivers to a record lists these. */
  | { type: 'spent'; turnId: string; model?: string; usage: Usage; askedAt: number }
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
  | (OfCall & { type: 'call_progress'; text: string })
  | (OfCall & { type: 'call_waiting'; call: WaitingCall })
  /** Answered for now with why it goes on. Its `call_finished` comes later and names the turn that reports it. */
  | (OfCall & { type: 'call_deferred'; why?: Deferral })
  | (OfCall & {
      type: 'call_finished';
      outcome: CallOutcome;
      attempts: number;
      content: C;
      note?: string;
      reportTurnId?: string;
      deferred?: Deferral;
      /** The content is the user's answer to a question. */
      isAnswer?: boolean;
      /** It is in their own words, and not one of the model's choices. */
      typedByUser?: boolean;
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
  /** `rule` refused the decision's edit. `preview` describes an edit that needed nobody else. */
  | {
      type: 'decision';
      turnId?: string;
      decision: Partial<Decision>;
      result: DecisionResult;
      rule?: PolicyRule;
      preview?: string;
    }
  | { type: 'write_unknown'; turnId: string; write: UnknownWrite }
  | { type: 'settlement'; settlement: Partial<Settlement>; result: SettlementResult }
  | {
      type: 'imported_message';
      turnId: string;
      role: Message['role'];
      content: C;
      /** Roughly how many characters the model would read. */
      size: number;
      /** The tools whose results it holds. */
      tools?: string[];
      /** It is too old to be given to the model. */
      leftOut?: boolean;
      /** No guard is known to have seen it. */
      unguarded?: boolean;
    }
  /** Follows the imported messages, of which the model does not read the first `leftOut`. */
  | { type: 'imported'; messages: number; leftOut?: number }
  /** An entry of a fork's source, with its content moved out to where content is looked for. Read it with `asSaid`. */
  | { type: 'copied'; entry: Entry<''>; content?: C; unguarded?: boolean }
  /** Follows what was copied. */
  | {
      type: 'forked';
      sourceId: string;
      before?: string;
      writes: ForkedWrite[];
      counted: WriteCount[];
      blockers: SourceBlocker[];
    }
  /** Guards changed this many of the messages that were imported or copied. */
  | { type: 'history_guarded'; messages: number; rules: PolicyRule[] }
  /** The whole description after a change, so what it lacks has been removed. */
  | { type: 'described'; title?: string; labels?: Record<string, string> }
  | { type: 'notice_failed'; noticeId: string }
  | { type: 'reset'; runId: string }
  | { type: 'closed'; reason: CloseReason };

/** Why a call went to the background, unless its approval rule said so: it `goes_on`, or its approval was `steered` there. */
export type Deferral = 'goes_on' | 'steered';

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
  'joined',
  'context',
  'told',
  'handed_off',
  'staff_message',
  'handed_back',
  'message_guarded',
  'remark',
  'reply',
  'amended',
  'compacted',
  'call_deferred',
  'call_finished',
  'imported_message',
  'imported',
]);

export const modelReads = (entry: LogEntry): boolean =>
  MODEL_READS.has(entry.type === 'copied' ? entry.entry.type : entry.type);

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

export type Lookup = { turnId: string } | { decisionId: string } | { settlementId: string } | { requestId: string };

export type LookupResult =
  { kind: 'pending' } | { kind: 'found'; entry: LogEntry } | { kind: 'missing'; sealed: SegmentRef[] };

function endsTurn(entry: LogEntry, turnId: string): boolean {
  if (entry.type === 'turn_finished') return entry.turnId === turnId || !!entry.joined?.includes(turnId);
  if (entry.type === 'joined') return entry.turnId === turnId && entry.into === undefined;
  return (entry.type === 'message_refused' || entry.type === 'unscheduled') && entry.turnId === turnId;
}

/** Whether the entry is the last word on a turn, a decision, a settlement or a request. */
export function answers(entry: LogEntry, lookup: Lookup): boolean {
  if ('turnId' in lookup) return endsTurn(entry, lookup.turnId);
  if ('requestId' in lookup) return entry.type === 'receipt' && entry.requestId === lookup.requestId;
  if ('decisionId' in lookup) return entry.type === 'decision' && entry.result.decisionId === lookup.decisionId;
  return entry.type === 'settlement' && entry.result.settlementId === lookup.settlementId;
}
