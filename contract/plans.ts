import type { Need } from './approvals.ts';
import type { Allowance, BudgetOverrun, LedgerRef } from './budgets.ts';
import type { Editable, Origin, PolicyRule } from './policy.ts';
import type { Caps } from './usage.ts';
import type { Approver } from './user.ts';
import type { Effect } from './writes.ts';

/** Temporal's retry policy, with durations in milliseconds. */
export interface Retry {
  maximumAttempts: number;
  initialInterval?: number;
  backoffCoefficient?: number;
  maximumInterval?: number;
}

/** What the running worker's definition says about a conversation. Read again for every turn. */
export interface Policy {
  turn: Caps;
  conversation: Caps;
  repeats: number;
  concurrency: number;
  depth: number;
  idleTimeoutMs: number;
  eventsPerRun: number;
  notifies: boolean;
  /** Set if there is a record. `model` is charged for the requests that gave no reply. */
  record?: { model?: string; messages: boolean };
  modelRetry: Retry;
  modelTaskQueue?: string;
  writesInOrder?: boolean;
  /** What the agent's guards check. */
  guards?: ('message' | 'call' | 'result' | 'answer')[];
  /** The model dollars of the user and the tenant. */
  dollarLimits?: Allowance[];
}

export interface Gate {
  needs: Need[];
  /** What the approvers for each need may edit. Absent if all may edit everything. */
  editable?: Editable[];
  origins?: Origin[];
  expiresInMs: number;
  remindEveryMs?: number;
  background?: boolean;
  hasPreview?: boolean;
  /** The user and a role both decide, and the role has a `describe` whose text is not for the user. */
  hasStaffPreview?: boolean;
}

/** How a read may be repeated with the same arguments within a turn. */
export interface Poll {
  everyMs: number;
  times: number;
}

/** The facts outside the arguments that an approval rests on. */
export interface Terms {
  value: unknown;
  digest: string;
}

/** How to run one call. It may be days old when it is used, so the tool's activity checks it again. */
export interface RunPlan {
  kind: 'run';
  /** A hash of the tool's name and parsed arguments. */
  fingerprint: string;
  /** The same hash of the arguments as given, where it differs. A default such as "now" must not hide a repeat. */
  asked?: string;
  /** The arguments as parsed, where that differs from how they were given. */
  parsed?: unknown;
  effect: Effect;
  timeoutMs: number;
  retry: Retry;
  gate?: Gate;
  idempotencyKey?: string;
  key?: string;
  /** Present when the tool can reconcile: how long an abandoned attempt may still take effect. */
  settleTimeMs?: number;
  secret?: string[];
  /** A tag of the `sources` that the arguments were checked against. */
  sources?: string;
  taskQueue?: string;
  alone?: boolean;
  repeatable?: boolean;
  poll?: Poll;
  /** The agent that answers this call, as a child workflow. */
  subAgent?: string;
  /** The tool has terms. Until they are looked up the plan has neither `terms` nor a `gate`. */
  hasTerms?: boolean;
  terms?: Terms;
  /** The budgets that it takes from, and the name of its reservations there. */
  spends?: LedgerRef[];
  reservationKey?: string;
  /** Set while `gate` asks for leave to pass these budgets. `approvedBy` have approved the call itself. */
  overBudget?: { budgets: BudgetOverrun[]; approvedBy: Approver[] };
  /** The read is first tried in a local activity. */
  local?: boolean;
  /** Who completes the call if it waits, where that is not the backend. */
  waitsFor?: 'question' | 'client_tool';
  /** The tool can stop a job that it has started. */
  canCancel?: boolean;
  /** An outsider can write the tool's results. */
  untrusted?: boolean;
  /** The untrusted tools that the model had read when it asked. */
  afterUntrusted?: string[];
}

export interface RejectedPlan {
  kind: 'rejected';
  fingerprint: string;
  /** What the model is told. */
  text: string;
  /** What is wrong with the arguments, for a person who edited them. */
  problem?: string;
  /** The agent has a tool of this name. */
  declared?: boolean;
  /** The tool is known to be a read, so no write waits for it. */
  isRead?: boolean;
  /** Default: `rejected`. */
  outcome?: 'rejected' | 'not_run' | 'error' | 'sign_in_required';
  rule?: PolicyRule;
  secret?: string[];
}

export type CallPlan = RunPlan | RejectedPlan;

export interface PlannedCall {
  id: string;
  tool: string;
  input: unknown;
  plan: CallPlan;
}

/** How long after a worker's last heartbeat its activity is taken for lost. */
export const HEARTBEAT_TIMEOUT_MS = 10_000;
