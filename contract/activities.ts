import type { GuardedHistory, SourceNews } from './beginning.ts';
import type { Allowance, BudgetQuestion, BudgetStanding, Hold } from './budgets.ts';
import type { Blank, HeldContent } from './content.ts';
import type { ConversationOutput, Problem } from './conversations.ts';
import type { ErrorCode } from './errors.ts';
import type { EditPreview, WorkerNames } from './inquiries.ts';
import type { Amendment, Compaction, Container, EntryOf, LogEntry, SegmentRef, Setup } from './log.ts';
import type { Notice } from './notices.ts';
import type { CallPlan, PlannedCall, Policy, RunPlan } from './plans.ts';
import type { PolicyRule } from './policy.ts';
import type { Delivery } from './record-entries.ts';
import type { Caps, Usage } from './usage.ts';
import type { Approver, User } from './user.ts';
import type { Completion } from './waiting.ts';
import type { Instruction } from './waking.ts';
import type { SourceBlocker } from './writes.ts';

export interface Subject {
  agent: string;
  user: User;
  /** The turn's trace, while tracing is on. */
  traceparent?: string;
  /** Set in a sub-agent: the conversation at the top, to which sign-in tokens and budgets are bound. */
  rootId?: string;
  /** The agents above whose guards on calls and results also hold here. */
  guardedBy?: string[];
}

/** Tells the model activity which part of the log to read, without passing the transcript. */
export interface Cursor {
  from: number;
  to: number;
  /** Where the previous request ended, and the chain hash of everything that it read. */
  base?: { seq: number; hash: string };
  /** The entries after the base, while they are small. */
  fresh?: LogEntry[];
  /** The fresh entries that lack their content, because the worker that ran the read still has it. */
  cached?: { seq: number; digest: string }[];
}

export interface ModelInput extends Subject {
  cursor: Cursor;
  /** Unique to this round and the same after a reset. Idempotency keys are made from it. */
  seed: string;
  /** The run that the workflow takes itself to be. If the activity finds itself in another, there was a reset. */
  knownRun: string;
  /** Ask for a final answer, and run no call. */
  sumUp?: boolean;
  /** How often this reply was already cut off. Each time doubles `max_tokens`. */
  cutOffs?: number;
  /** Content before this position made an earlier turn fail. */
  suspectBefore?: number;
  /** Send the request even if the context looks full. */
  skipCompaction?: boolean;
  /** Compaction has done all that it can: new content that does not fit gives way to a notice. */
  lastResort?: boolean;
  /** The tokens and dollars that are left. Broken streams are not tried again once they have used these up. */
  budget?: Caps;
  dollarLimits?: Allowance[];
  /** The untrusted tools whose results have been read. */
  untrusted?: string[];
}

export interface CompactionInput extends Subject, Pick<ModelInput, 'cursor' | 'budget' | 'dollarLimits'> {
  /** The API has refused the context as too long, so older messages go even if no summary can be had. */
  required?: boolean;
  outstanding?: Compaction['outstanding'];
}

export interface Reply {
  kind: 'reply';
  stop: 'calls' | 'answer' | 'pause' | 'cut_off';
  content: HeldContent;
  /** The reply's text, where `content` is an attachment or lacks the blanks between its parts. */
  text?: string;
  blanks?: Blank[];
  model: string;
  contextTokens: number;
  container?: Container;
  calls: PlannedCall[];
  output?: { value: unknown } | { problem: string };
  /** Set with a problem in `output`, except by release 1, whose logs must replay without the mark. */
  rejected?: boolean;
  /** The guard that changed the text. */
  rule?: PolicyRule;
  /** Guards check the agent's answers. Thinking is signed, so they cannot change it, and viewers are not shown it. */
  hidesThinking?: boolean;
  untrusted?: string[];
  /** After untrusted content: `output` holds only enums, numbers and booleans. */
  plainOutput?: boolean;
  /** A server tool's call still lacks its result, so the API takes no new text yet. */
  serverCallOpen?: boolean;
}

/** `name` is the dollar limit's budget. */
export type NoDollarsLeft = { kind: 'no_dollars_left'; name: string };

export type ModelOutcome =
  | Reply
  /** Nothing of the reply can be kept, but asking again may help. */
  | {
      kind: 'dropped';
      reason: 'empty' | 'max_tokens' | 'schema_enforcement_failed' | 'server_timeout' | 'broken_stream';
    }
  | { kind: 'context_full'; certain: boolean }
  | { kind: 'refused'; detail: string }
  /** A guard blocked the reply, and the user reads `text` in its place. */
  | { kind: 'blocked'; rule: PolicyRule; text: string }
  | NoDollarsLeft
  | ({ kind: 'failed'; blameContent?: boolean } & Problem);

export interface WasReset {
  kind: 'reset';
}

export type ModelResult = (ModelOutcome & { usage: Usage; hash: string; amendments?: Amendment[] }) | WasReset;

/** The model activity's heartbeat: a lossy preview of the reply so far. */
export interface Draft {
  /** Changes whenever the reply starts over. */
  id: string;
  text: string;
  thinking: string;
}

/** A draft, with the log position that its request was made at and the activity's attempt. */
export type DraftHeartbeat = Draft & { seq: number; attempt: number };

/** In the heartbeats and failures of an activity that asks the model: what all its attempts have used so far. */
export interface Spent {
  spent?: Usage;
}

export type Compacted =
  | ({ kind: 'compacted'; contextFrom: number } & Compaction)
  | { kind: 'nothing_to_compact' }
  | { kind: 'failed'; detail: string };

export type CompactionResult = (Compacted | NoDollarsLeft) & { usage: Usage };

export interface CallInput extends Subject {
  callId: string;
  turnId: string;
  tool: string;
  input: unknown;
  plan: RunPlan;
  seed: string;
  sealedToken?: string;
}

export interface EditInput extends CallInput, Pick<AttemptInput, 'inDoubt'> {
  /** The arguments that approvers were shown. `input` is the edit. */
  before?: unknown;
  /** The path of a number in the edit that was rounded when its signal was decoded. */
  inexactAt?: string;
  /** The edit may change only arguments that are in each of these lists. */
  editLimits?: (false | string[])[];
  editor?: Approver;
  /** `before` as it was given, where parsing changed it. */
  givenBefore?: unknown;
}

/** An edit that runs at once opens no approval, so its `preview` comes with its plan. Release 1 gave none. */
export type EditedPlan = CallPlan & { preview?: string };

/** An edit to try out, with the run of the conversation that its call waits in. */
export interface EditTrial {
  run: { id: string; runId: string };
  edit: EditInput & { editor: Approver };
}

export interface AttemptInput extends CallInput {
  approvers?: Approver[];
  holds?: Hold[];
  /** An earlier attempt may have taken effect, and so have changed the terms. */
  inDoubt?: boolean;
  /** Writes only: the workflow counts their attempts, and they never start unchecked after a reset. */
  attempt?: number;
  knownRun?: string;
}

export type AttemptResult =
  | { kind: 'ok'; content: HeldContent; attempt: number; rule?: PolicyRule; cachedAs?: string }
  | { kind: 'error' | 'sign_in_required'; text: string; attempt: number; rule?: PolicyRule }
  /** The plan no longer matches the definition, and nothing was run. */
  | { kind: 'replan'; plan: CallPlan }
  /** The checks passed, and the workflow is to start the sub-agent. */
  | { kind: 'delegate'; task: string }
  /** The tool has started something, and the call waits for its completion. */
  | { kind: 'waiting'; expiresInMs: number; background: boolean; attempt: number }
  | { kind: 'instruction'; instruction: Instruction; attempt: number }
  | WasReset;

/** The types of the failures that an attempt throws. Their messages are a `ToolError`'s text or a fixed sentence. */
export const ATTEMPT_FAILURES = { notApplied: 'NotApplied', doubtful: 'OutcomeUnknown', timeout: 'TimedOut' } as const;

export type Finding =
  { status: 'applied'; content: HeldContent; rule?: PolicyRule } | { status: 'not_applied' | 'unknown' };

/** `typedByUser` is set for an answer in the user's own words, as opposed to a choice that the model offered. */
export type CheckedCompletion =
  ({ outcome: 'ok' | 'error'; typedByUser?: boolean } & GuardedResult) | { outcome: 'invalid'; detail: string };

export type Opened =
  { policy: Policy; setup?: Setup; context?: string; untrusted?: string[]; traceparent?: string } | Problem;

/** The writes that a reset made the workflow forget: undefined if the abandoned run is gone. */
export type Recalled = { runId: string; forgotten: ForgottenWrite[] | undefined; hasRecord?: boolean };

export type ForgottenWrite = Omit<EntryOf<'attempt_started'>, 'type' | 'seq' | 'at' | 'attempt' | 'effect'> &
  Pick<AttemptInput, 'holds'> &
  Pick<RunPlan, 'afterUntrusted'> & { askedAs?: string[]; startedJob?: boolean };

/** The amounts are by ledger. A refusal, and a call that needs leave to pass a limit, come as a new plan. */
export type Reservation = { kind: 'reserved'; amounts: Record<string, number> } | { kind: 'replan'; plan: CallPlan };

/** Empty if the message passed as it is. `blocked` is what the user reads instead of an answer. */
export type GuardedMessage = { rule?: PolicyRule; content?: HeldContent; blocked?: string };

export type GuardedResult = { content: HeldContent; rule?: PolicyRule };

export interface Activities {
  'steadyhand.terms'(input: CallInput): Promise<CallPlan>;
  'steadyhand.reserve'(input: AttemptInput): Promise<Reservation>;
  'steadyhand.readBudget'(question: BudgetQuestion): Promise<BudgetStanding | { code: ErrorCode; problem: string }>;
  'steadyhand.whichHaveEnded'(conversationIds: string[]): Promise<string[]>;
  /** Guards the message of a turn, which is in the log at `from` or later. */
  'steadyhand.guardMessage'(input: Subject & { turnId: string; from: number }): Promise<GuardedMessage>;
  /** Guards the imported or copied messages before `to`. Gives nothing if all pass as they are. */
  'steadyhand.guardHistory'(input: Subject & { to: number }): Promise<GuardedHistory | undefined>;
  'steadyhand.checkSource'(blockers: SourceBlocker[]): Promise<SourceNews>;
  'steadyhand.guardResult'(input: CallInput & { content: HeldContent }): Promise<GuardedResult>;
  'steadyhand.open'(
    input: Subject & { needsSetup: boolean; needsContext?: boolean; turnId?: string; importedTools?: string[] },
  ): Promise<Opened>;
  'steadyhand.model'(input: ModelInput): Promise<ModelResult>;
  'steadyhand.compact'(input: CompactionInput): Promise<CompactionResult>;
  /** Plans a call again, for edited arguments. */
  'steadyhand.plan'(input: EditInput): Promise<EditedPlan>;
  'steadyhand.previewEdit'(trial: EditTrial): Promise<EditPreview | { problem: string }>;
  'steadyhand.names'(): Promise<WorkerNames>;
  'steadyhand.preview'(input: CallInput & { forStaff?: boolean }): Promise<string | undefined>;
  'steadyhand.reconcile'(input: AttemptInput): Promise<Finding>;
  /** Tries reads side by side. It gives null for each that has to run as an activity of its own. */
  'steadyhand.readLocally'(calls: AttemptInput[]): Promise<(AttemptResult | null)[]>;
  /** Checks a completion, and turns it into what the model reads. */
  'steadyhand.complete'(input: CallInput & Pick<Completion, 'result' | 'error'>): Promise<CheckedCompletion>;
  /** Runs the tool's `cancel`. Fails if that could not be done. */
  'steadyhand.cancel'(input: AttemptInput): Promise<Finding>;
  'steadyhand.notify'(notice: Notice): Promise<void>;
  'steadyhand.record'(delivery: Delivery): Promise<Pick<Delivery, 'knownRun'>>;
  /** Stores the entries at once, or else starts a workflow that will. */
  'steadyhand.recordLast'(delivery: Delivery): Promise<void>;
  /** Seals the entries from `from` up to `to`, and returns the references that replace `sealed`. */
  'steadyhand.seal'(input: {
    from: number;
    to: number;
    sealed: SegmentRef[];
  }): Promise<{ sealed: SegmentRef[]; runId: string }>;
  'steadyhand.recall'(input: { knownRun: string; knownSince: number }): Promise<Recalled>;
  /** The id of the run that really asks, which the workflow cannot know after a reset. */
  'steadyhand.runId'(): Promise<string>;
  'steadyhand.release'(): Promise<void>;
  /** The result of a detached sub-agent. One that was terminated or cancelled has none. */
  'steadyhand.outputOf'(conversationId: string): Promise<'running' | { output?: ConversationOutput }>;
  'steadyhand.isOpen'(conversationId: string): Promise<boolean>;
  /** Also true for a conversation that does not exist. */
  'steadyhand.isOpenOrToCome'(conversationId: string): Promise<boolean>;
}

/** The heartbeat of a read that Temporal is trying again, which the workflow does not see. */
export interface RetryHeartbeat {
  turnId: string;
  callId: string;
  tool: string;
  attempt: number;
}
