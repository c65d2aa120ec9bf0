import type { Cursor } from '../../contract/activities.ts';
import type { Approval, ApprovalOutcome, Decision } from '../../contract/approvals.ts';
import type { HeldContent } from '../../contract/content.ts';
import type { ConversationInput, Parent, Problem } from '../../contract/conversations.ts';
import type { CallOutcome, CloseReason, LogEntry, SegmentRef } from '../../contract/log.ts';
import type { Notice } from '../../contract/notices.ts';
import type { Policy, RunPlan } from '../../contract/plans.ts';
import type { TurnResult } from '../../contract/turns.ts';
import { NO_USAGE, type Spend, type Usage } from '../../contract/usage.ts';
import type { Approver, User } from '../../contract/user.ts';
import type { DoubtCause, UnknownWrite } from '../../contract/writes.ts';

export const STATE_VERSION = 1;

/** How a call ends, and what the model is told. */
export interface Answer {
  outcome: CallOutcome;
  content: HeldContent;
  note?: string;
}

export interface Doubt {
  cause: DoubtCause;
  /** Until then the attempt may still be at work, so "not applied" proves nothing. */
  settledAt: number;
  /** The backend was asked before then, and did not say "applied". */
  askedEarly?: boolean;
}

export interface OpenApproval {
  approval: Approval;
  remindAt?: number;
  /** The id of the decision whose edit is being checked. Later decisions wait for it. */
  editing?: string;
}

export interface Call {
  id: string;
  tool: string;
  turnId: string;
  seed: string;
  traceparent?: string;
  input: unknown;
  plan: RunPlan;
  /** The fingerprints of what the model asked for. Asking again after an edit is still a repeat. */
  askedAs: string[];
  /** Identical writes of the same reply, which share this call's answer. */
  twins: string[];
  waiting?: OpenApproval;
  /** Who approved the present arguments. */
  approvers: Approver[];
  edited?: boolean;
  /** After an edit: the approval that ended, and the id promised to its successor. */
  replaces?: string;
  nextApprovalId?: string;
  /** The model was told "waiting for approval", so the outcome gets a turn of its own. */
  background?: boolean;
  stopped?: boolean;
  /** Set while it holds one of the concurrency slots: the log's length when it took it. */
  runningSince?: number;
  /** The checks have passed, and the sub-agent is to be started with this. */
  task?: string;
  /** It was stopped, and a reset has been ruled out. */
  resetChecked?: boolean;
  attempts: number;
  replans: number;
  retryAt?: number;
  /** An attempt may have taken effect. */
  doubt?: Doubt;
  /** A definite no, from the tool or from people. It stands unless there is doubt. */
  refusal?: Answer;
  /** The sub-agent that answers it, and the unknown writes taken over from it, by the sub-agent's ids. */
  child?: { id: string; takenOver: { id: string; tool: string }[] };
}

export interface QueuedTurn {
  id: string;
  /** Why it was interrupted. */
  interrupted?: 'interrupted' | 'closed';
  signInRequired?: boolean;
  traceparent?: string;
}

export type CapName = keyof Spend | `conversation_${keyof Spend}` | 'repeats';

export interface Turn extends QueuedTurn {
  number: number;
  startedAt: number;
  /** The policy has been read for this turn. */
  opened?: boolean;
  spend: Spend;
  usage: Usage;
  /** The cap that was reached. The model gets one more request, to sum up. */
  cap?: CapName;
  /** The answer so far, which paused replies add to. */
  text: string;
  outputRepairs: number;
  /** Room must be made before the next request. `certain` means that the API has already turned one down. */
  contextFull?: { certain: boolean };
  compactionFailed?: boolean;
  /** Setbacks since the last reply that was kept. */
  setbacks: { dropped: number; cutOffs: number; compactions: number; nothingToCompact?: boolean; lastResort?: boolean };
  /** Writes that succeeded with no other write since. */
  written: { fingerprint: string; callId: string; at: number; content?: HeldContent }[];
  /** How often each recent call has given the same result. */
  repeats: { fingerprint: string; result: string; times: number; round: number }[];
}

/** Everything that a conversation knows, as plain JSON. It crosses continue-as-new whole, so every list is bounded. */
export interface State {
  version: number;
  id: string;
  agent: string;
  user: User;
  parent?: Parent;
  /** It closes after its first turn. */
  oneQuestion: boolean;
  seed: string;
  /** The run that this is taken to be, since when, and the log's length at its start. */
  run: { id: string; since: number; firstSeq: number };
  policy?: Policy;
  problem?: Problem;
  needsSetup: boolean;
  log: { sealed: SegmentRef[]; tail: LogEntry[]; length: number };
  context: Pick<Cursor, 'from' | 'base'> & { suspectBefore?: number };
  hasSegments: boolean;
  sealedToken?: string;

  queue: QueuedTurn[];
  messageIds: string[];
  turn?: Turn;
  turnCount: number;
  /** What the model is to be told before its next request. */
  remarks: string[];
  calls: Call[];
  unknownWrites: UnknownWrite[];
  /** Decisions that wait for an edit to be checked. */
  decisions: (Decision & { decisionId: string })[];
  /** Recent ids of decisions and settlements, and recent outcomes of approvals and unknown writes. */
  handled: string[];
  settled: { id: string; outcome: ApprovalOutcome | 'applied' | 'not_applied' }[];
  outbox: { notice: Notice; failures: number; retryAt: number }[];

  spend: Spend;
  usage: Usage;
  activeAt: number;
  closing?: CloseReason;
  result?: TurnResult;
}

export const noSpend = (): Spend => ({ rounds: 0, calls: 0, tokens: 0, dollars: 0 });

export function initialState({ agent, user, question, parent }: ConversationInput, id: string, seed: string): State {
  return {
    version: STATE_VERSION,
    id,
    agent,
    user,
    parent,
    oneQuestion: question !== undefined,
    seed: parent?.seed ?? seed,
    run: { id: seed, since: Date.now(), firstSeq: 0 },
    needsSetup: true,
    log: { sealed: [], tail: [], length: 0 },
    context: { from: 0 },
    hasSegments: false,
    sealedToken: parent?.sealedToken,
    queue: [],
    messageIds: [],
    turnCount: 0,
    remarks: [],
    calls: [],
    unknownWrites: [],
    decisions: [],
    handled: [],
    settled: [],
    outbox: [],
    spend: noSpend(),
    usage: NO_USAGE,
    activeAt: Date.now(),
  };
}

/** Appends to a list that keeps only its latest items. */
export function remember<T>(list: T[], item: T, most = 200): void {
  if (list.push(item) > most) list.shift();
}
