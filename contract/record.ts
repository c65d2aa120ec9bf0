import type { Approval, ApprovalOutcome, Decision, DecisionResult } from './approvals.ts';
import type { Hold } from './budgets.ts';
import { isRecord } from './content.ts';
import type { Broadcast } from './drafts.ts';
import type { CallOutcome, CloseReason } from './log.ts';
import type { PolicyRule } from './policy.ts';
import type { Batch, LogOwner, Receipt, RecordEntry } from './record-entries.ts';
import type { Usage } from './usage.ts';
import type { Approver } from './user.ts';
import type { WaitKind } from './waiting.ts';
import type { HandOff } from './waking.ts';
import type { Effect, Settlement, UnknownWrite } from './writes.ts';

/** A conversation in the record. */
export interface RecordedConversation {
  id: string;
  agent: string;
  user: Approver;
  /** Set for a sub-agent. */
  parentId?: string;
  parentCallId?: string;
  rootConversationId: string;
  /** The conversation that it is a fork of. */
  forkedFrom?: string;
  title?: string;
  labels: Record<string, string>;
  status: 'open' | 'closed';
  closeReason?: CloseReason;
  /** Set while staff have it. */
  handOff?: Omit<HandOff, 'expiresAt'>;
  startedAt: string;
  updatedAt: string;
  turns: number;
  /** What its finished turns cost, with the sub-agents that they waited for. */
  usage: Usage;
}

/** What everything in the record says of its conversation. */
export interface InConversation {
  conversationId: string;
  /** Differs from `conversationId` in a sub-agent. */
  rootConversationId: string;
  agent: string;
  user: Approver;
  /** It happened on a branch that a workflow reset abandoned. */
  abandoned?: boolean;
}

/** A call in the record. */
export interface RecordedCall extends InConversation {
  turnId: string;
  callId: string;
  tool: string;
  /** The arguments that ran, or else those that were asked for, with secret fields masked. */
  input: unknown;
  terms?: unknown;
  /** When an approver last changed its arguments. */
  editedAt?: string;
  /** Absent while the call is open. */
  outcome?: CallOutcome;
  /** What an operator found, if the outcome is unknown. */
  settled?: Settlement['outcome'];
  rule?: PolicyRule;
  /** Absent until its first attempt. */
  effect?: Effect;
  attempts: number;
  idempotencyKey?: string;
  subAgent?: string;
  background?: boolean;
  /** Set once its tool has returned `waitFor()`. */
  waited?: { kind: WaitKind; since: string; expiresAt: string };
  /** Its latest approval. */
  approvalId?: string;
  requestedAt: string;
  finishedAt?: string;
}

export interface RecordedDecision extends InConversation, Partial<Omit<Decision, 'decisionId'>> {
  decisionId: string;
  status: DecisionResult['status'];
  detail?: string;
  rule?: PolicyRule;
  at: string;
}

/** An approval in the record, with its decisions and what became of its call. */
export interface RecordedApproval extends Approval, InConversation {
  outcome: ApprovalOutcome | 'pending';
  settledAt?: string;
  /** The decisions that counted, oldest first. */
  decisions: (Pick<Decision, 'verdict' | 'approver' | 'reason' | 'input'> & {
    decisionId: string;
    preview?: string;
    at: string;
  })[];
  /** How the call ended, once it has. */
  callOutcome?: CallOutcome;
}

export interface RecordedUnknownWrite extends Omit<UnknownWrite, 'holds'>, InConversation {
  holds?: Pick<Hold, 'name' | 'amount'>[];
  settlement?: Pick<Settlement, 'outcome' | 'operator' | 'note'> & { at: string };
}

export interface RecordedRefusal extends InConversation {
  of: 'message' | 'turn' | 'call' | 'decision' | 'request';
  /** A stable code: the message's or turn's reason, the call's outcome, or the decision's or request's status. */
  reason: string;
  rule?: PolicyRule;
  turnId?: string;
  callId?: string;
  tool?: string;
  decisionId?: string;
  /** A completion, an event, a withdrawal or a step of a hand-off, by its signal's name. */
  request?: string;
  at: string;
}

export interface RecordedMessage extends InConversation {
  turnId: string;
  role: 'user' | 'assistant' | 'staff' | 'backend';
  /** Who of the staff. */
  by?: Approver;
  /** Empty if a guard blocked it. */
  text: string;
  /** The guard that changed or blocked it. */
  rule?: PolicyRule;
  at: string;
}

/** The record's usage for one agent, model, user, tenant or day. */
export interface UsageTotal extends Omit<Usage, 'dollars'> {
  /** The agent, model, user's id, tenant or day in UTC. Null stands for no tenant, or a model that is not known. */
  key: string | null;
  /** With `by: 'user'`: the user's tenant. */
  tenant?: string;
  /** Of the tokens that had a price. */
  dollars: number;
  unpricedTokens: number;
}

/** A time, as a date, ISO 8601 text or epoch milliseconds. */
export type Time = Date | string | number;

export interface RecordFilter {
  user?: Approver;
  /** Null stands for people who have no tenant. */
  tenant?: string | null;
  agent?: string;
  /** A conversation's id. What its sub-agents did is included. */
  conversation?: string;
  /** From this time on. */
  from?: Time;
  /** Up to this time, and not including it. */
  to?: Time;
}

export interface ValueCondition {
  /** An argument's path, such as `amount` or `payments[].amount`. One that starts with `terms.` names a term. */
  path: string;
  is: '=' | '!=' | '<' | '<=' | '>' | '>=';
  value: string | number | boolean;
}

export interface RecordFilters {
  conversations: Omit<RecordFilter, 'conversation'> & {
    id?: string;
    labels?: Record<string, string>;
    status?: 'open' | 'closed';
    /** Lists this conversation's sub-agents. Otherwise, and unless `id` is given, there are none in the list. */
    parent?: string;
  };
  calls: RecordFilter & { tool?: string; outcome?: CallOutcome; where?: ValueCondition[] };
  approvals: RecordFilter & {
    /** Those that wait for this person, and those settled that they could have decided. */
    approver?: Approver;
    decidedBy?: Approver;
    outcome?: ApprovalOutcome | 'pending';
    tool?: string;
    /** Words that must all occur in its tool, arguments, preview, requester or id, in any case. */
    search?: string;
  };
  decisions: RecordFilter & { decidedBy?: Approver };
  unknownWrites: RecordFilter & { settled?: boolean };
  refusals: RecordFilter;
  messages: RecordFilter;
}

export interface RecordItems {
  conversations: RecordedConversation;
  calls: RecordedCall;
  approvals: RecordedApproval;
  decisions: RecordedDecision;
  unknownWrites: RecordedUnknownWrite;
  refusals: RecordedRefusal;
  messages: RecordedMessage;
}

export type UsageFilter = RecordFilter & { by: 'agent' | 'model' | 'user' | 'tenant' | 'day' };

/** A filter once it has been checked. */
export type Checked<Filter> = Omit<Filter, 'from' | 'to'> & { from?: number; to?: number };

/** How far the record has a log. */
export interface LogHead {
  length: number;
  /** The conversation has closed, or was erased. */
  ended: boolean;
  /** It has an unknown write that is not settled, so it can grow even after its end. */
  awaitsSettlement: boolean;
}

/** Where an item stands in one of the record's lists. */
export type RecordPlace = [time: number, key: string];

export interface InboxRequest {
  limit: number;
  after?: RecordPlace;
  /** Words that must all occur, in any case. */
  search?: string;
}

export interface WaitingFilter {
  tool?: string;
  /** Lists those that have this person's vote and wait for others. */
  voted?: boolean;
}

export interface PastFilter {
  tool?: string;
  outcome?: ApprovalOutcome;
  /** Those approved whose call ended in one of these ways. */
  callOutcome?: string[];
  /** Only those that this person decided. */
  decided?: boolean;
}

export interface InboxPage<Item> {
  items: Item[];
  next?: RecordPlace;
  /** Of all pages together. Only what waits is counted. */
  total?: number;
}

/** `callSettled` is what an operator found, if the call's outcome is unknown. */
export type InboxApproval = RecordedApproval & { callSettled?: Settlement['outcome']; editedLater?: boolean };

/** The lists of the HTTP API. */
export interface Inbox {
  /** What waits for this person's vote, the nearest deadline first. */
  waitingApprovals(approver: Approver, request: InboxRequest & WaitingFilter): Promise<InboxPage<InboxApproval>>;
  /** The tools of those approvals. */
  waitingTools(approver: Approver, filter: Pick<WaitingFilter, 'voted'>): Promise<string[]>;
  /** What this person could have decided, the last to end first. A search can give a short page that is not the last. */
  pastApprovals(approver: Approver, request: InboxRequest & PastFilter): Promise<InboxPage<InboxApproval>>;
  /** The caller must check who may see these two. */
  approval(id: string): Promise<InboxApproval | undefined>;
  write(id: string): Promise<RecordedUnknownWrite | undefined>;
  /** Oldest first. */
  waitingWrites(tenant: string | undefined, request: InboxRequest): Promise<InboxPage<RecordedUnknownWrite>>;
  /** Newest first. */
  pastWrites(tenant: string | undefined, request: InboxRequest): Promise<InboxPage<RecordedUnknownWrite>>;
}

/** What the HTTP API's replicas have in common. */
export interface Replicas {
  /** Counts a request in this key's minute, which begins with its first. */
  countRequest(key: string): Promise<{ count: number; msLeft: number }>;
  /** `until` is when the session would have expired. */
  signOut(sessionId: string, until: number): Promise<void>;
  isSignedOut(sessionId: string): Promise<boolean>;
}

/**
 * What `sqlRecord` returns. All but `close` is for Steadyhand's own use.
 * @opaque
 */
export interface RecordStore {
  readonly kind: 'record';
  readonly dialect: 'sqlite' | 'postgres';
  /** Where it is, without credentials. */
  readonly location: string;
  readonly keepsMessages: boolean;
  readonly inbox: Inbox;
  /** Only Postgres has these two. */
  readonly replicas?: Replicas;
  readonly broadcast?: Broadcast;
  /** Lets go of the database. The next use connects again. */
  close(): Promise<void>;
  /** Connects, and creates or migrates the tables. */
  check(): Promise<void>;
  /** A sentence on how it stands. It changes nothing. */
  describe(): Promise<string>;
  append(batch: Batch): Promise<Receipt>;
  /** Adds what a whole branch holds that the conversation's own does not. */
  addAbandoned(owner: LogOwner, runId: string, entries: RecordEntry[]): Promise<void>;
  head(key: string): Promise<LogHead | undefined>;
  /** The log with this key, or else of the latest conversation with this id. */
  entries(id: string, key?: string): AsyncIterable<RecordEntry>;
  /** The conversations that the record has not seen end. */
  unfinished(): AsyncIterable<LogOwner>;
  list<Name extends keyof RecordItems>(
    name: Name,
    filter: Checked<RecordFilters[Name]>,
  ): AsyncGenerator<RecordItems[Name]>;
  usage(filter: Checked<UsageFilter>): Promise<UsageTotal[]>;
  /**
   * Erases the conversations with this id, or only the user's, and their sub-agents. Refuses their logs and those of
   * `keys` from then on. Counts them.
   */
  erase(id: string, keys: string[], user?: Approver): Promise<number>;
  /** Removes the conversations that ended before this time. Counts them. */
  prune(before: number, options?: { dryRun?: boolean }): Promise<number>;
  /** The latest time that `prune` was given, or 0. */
  prunedBefore(): Promise<number>;
}

export const isRecordStore = (value: unknown): value is RecordStore => isRecord(value) && value.kind === 'record';
