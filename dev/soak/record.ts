// What a run leaves for the checker: plain data, as seen from outside the runtime.

export type Arguments = Record<string, unknown>;

export interface Ask {
  tool: string;
  input: Arguments;
}

/** The calls of each of the model's replies, before its answer. */
export type Rounds = Ask[][];

export interface Person {
  id: string;
  tenant?: string;
  roles?: string[];
}

export interface Block {
  type: string;
  text?: string;
  id?: string;
  name?: string;
  input?: Arguments;
  tool_use_id?: string;
  content?: string | Block[];
  is_error?: boolean;
}

export interface Message {
  role: string;
  content: string | Block[];
}

export interface BackendRequest {
  tool: string;
  bearer: string;
  callId: string;
  completionId: string;
  key: string;
  input: Arguments;
  terms?: unknown;
  release: number;
  deadline: number;
}

/** A write that the backend committed. `input.ref` names what the user wanted done, once. */
export interface LedgerRow {
  receipt: string;
  tool: string;
  /** Whose credentials came with it. */
  userId: string;
  callId: string;
  key: string;
  input: Arguments;
  /** Of a transfer: the fee that the bank charged, and the terms that the tool was run with. */
  fee?: number;
  terms?: unknown;
  /** Which release of the tools the worker had. */
  release: number;
  at: number;
}

export interface ModelRequest {
  /** Whom the system prompt names. */
  userId: string;
  messages: Message[];
  at: number;
}

export interface Result {
  status: string;
  reason?: string;
  text: string;
}

export interface SentMessage {
  id: string;
  /** Whether `send` resolved. */
  accepted: boolean;
  /** The text or the status that it may end with in the place of its own answer. */
  mayEndWith?: string;
  /** What the backend sent along with it. */
  context?: string;
  result?: Result;
  /** A reset can have the turn run again, so its result is read once more. */
  resultAfterReset?: Result;
}

export interface SentDecision {
  decisionId: string;
  approvalId: string;
  callId: string;
  approver: Person;
  verdict: 'approve' | 'deny';
  /** What the approver was shown, or else their edit. */
  input: unknown;
  terms?: unknown;
  /** The amount that the approver was told would pass the budget. */
  pastLimit?: number;
  at: number;
  /** What `decide` answered, and when. */
  status?: string;
  answeredAt?: number;
}

export interface ConversationRecord {
  id: string;
  user: Person;
  messages: SentMessage[];
  /** The driver interrupted it, or closed it with work under way. */
  interrupted: boolean;
  /** Read once its workflow had ended. */
  transcript?: Message[];
}

/** A fork of the conversation `sourceId`, or an import of that fork's transcript. */
export interface CopyRecord {
  kind: 'fork' | 'import';
  id: string;
  sourceId: string;
  before?: string;
  at: number;
  /** What its model read. */
  requests: Message[][];
  result?: Result;
  title?: string;
  labels?: Record<string, string>;
}

export interface Reset {
  kind: string;
  conversationId: string;
  /** The conversation's id, or its sub-agent's. */
  workflowId: string;
  to: string;
  /** It took effect between these two times. */
  at: number;
  doneAt: number;
}

export interface SentCompletion {
  completionId: string;
  kind: 'first' | 'repeat' | 'foreign' | 'invalid';
  /** What the model reads if it counts. */
  text: string;
  status: string;
  /** It was judged while its tool was still running. */
  isEarly: boolean;
}

/** An event from the backend, or a message from staff. */
export interface SentEvent {
  id: string;
  userId: string;
  dueAt: number;
  /** It must not reach the model, or need not. */
  fate?: 'cancelled' | 'either';
  isAnswered?: boolean;
}

/** What the SQL record lists at the end. */
export interface Recorded {
  calls: {
    callId: string;
    tool: string;
    user: Person;
    input: unknown;
    outcome?: string;
    effect?: string;
    idempotencyKey?: string;
    subAgent?: string;
    abandoned?: boolean;
  }[];
  decisions: { decisionId: string; status: string; approvalId?: string; approver?: Person; verdict?: string }[];
  /** The ids of open conversations and of pending approvals. */
  open: string[];
}

export interface SoakRecord {
  /** The kinds of disturbance that the plan calls for. */
  planned: string[];
  resets: Reset[];
  deploys: { kind: string; release: number }[];
  floods: { kind: string; conversationId: string; bytes: number }[];
  /** Approvals of a fee that had changed, and calls that met a budget's limit. */
  policyEvents: { kind: string; ref: string }[];
  /** The planted instructions that the model obeyed. */
  plants: { kind: string; ref: string }[];
  /** Every call in a reply that the model finished, whichever branch of a reset it was in. */
  asks: (Ask & { userId: string })[];
  /** What each tenant's budget said at the end. */
  budgets: { tenant: string; spent: number; reserved: number }[];
  /** What each kiosk user's limit on model dollars said at the end. */
  dollars: { userId: string; spent: number; reserved: number }[];
  conversations: ConversationRecord[];
  copies: CopyRecord[];
  decisions: SentDecision[];
  settlements: { callId: string; ref: string; outcome: string; status: string }[];
  ledger: LedgerRow[];
  requests: ModelRequest[];
  /** Why the stand-in for the API refused requests. */
  refusedRequests: string[];
  /** Every run that Temporal lists at the end. */
  workflows: { id: string; type: string; status: string; bytes: number }[];
  /** Workers that ended unasked, and errors that the client should not have thrown. */
  crashes: string[];
  /** The scenes that were played to their ends. */
  scenes: { kind: string; conversationId: string }[];
  completions: SentCompletion[];
  /** Writes that must not be committed before `until`, or without that at all. */
  bans: { ref: string; why: 'held' | 'withdrawn' | 'blocked' | 'paused'; until?: number }[];
  events: SentEvent[];
  /** The turns whose answers reached the notifier. */
  notified: string[];
  recorded?: Recorded;
}

/** How often each fault and event came about. */
export class Tally extends Map<string, number> {
  add(name: string): void {
    this.set(name, (this.get(name) ?? 0) + 1);
  }
}
