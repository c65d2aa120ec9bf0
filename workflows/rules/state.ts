import type { Cursor, Subject } from '../../contract/activities.ts';
import type { ApprovalOutcome, Decision, Denial, UserRemark } from '../../contract/approvals.ts';
import type { Inherited } from '../../contract/beginning.ts';
import type { LedgerNews } from '../../contract/budgets.ts';
import type { HeldContent } from '../../contract/content.ts';
import type { ConversationInput, Parent, Problem } from '../../contract/conversations.ts';
import type { Description } from '../../contract/description.ts';
import type { CallOutcome, CloseReason, LogEntry, SegmentRef } from '../../contract/log.ts';
import type { Notice, TurnCause } from '../../contract/notices.ts';
import type { Policy } from '../../contract/plans.ts';
import type { Ending, TurnResult } from '../../contract/turns.ts';
import { NO_USAGE, type Spend, type Usage } from '../../contract/usage.ts';
import type { User } from '../../contract/user.ts';
import type { HandOff, ScheduledNews } from '../../contract/waking.ts';
import type { UnknownWrite } from '../../contract/writes.ts';
import type { Call } from './call.ts';
import type { Patch } from './patches.ts';

export const STATE_VERSION = 2;

/** What a rule that changes the state is given. Rules read no clock and have no source of chance of their own. */
export type Moment = { state: State; now: number; random(): number; patched(id: Patch): boolean };

export interface QueuedTurn {
  id: string;
  /** Where the user's message is in the log. */
  messageAt?: number;
  /** Why it was interrupted. */
  interrupted?: 'interrupted' | 'closed';
  signInRequired?: boolean;
  /** It `steers` the turn under way, or is `quiet` and needs no answer, or is left to `staff`. */
  manner?: 'steers' | 'quiet' | 'staff';
  /** Set if the user did not ask for it. */
  cause?: TurnCause;
  untrusted?: boolean;
  traceparent?: string;
}

export type CapName = keyof Spend | `conversation_${keyof Spend}` | 'repeats';

export type Repeat = { fingerprint: string; result: string; times: number; round: number };

export interface Turn extends QueuedTurn {
  number: number;
  startedAt: number;
  phase: { name: 'opening' | 'calling' | 'asking' } | { name: 'ended'; ending: Ending };
  spend: Spend;
  usage: Usage;
  /** The cap that was reached. The model gets one more request, to sum up. */
  cap?: CapName;
  /** The model has handed the conversation to staff, and gets one more request to say so. */
  handsOff?: boolean;
  /** The steering messages that it has taken in. None can join while a server tool's call is open. */
  joined?: string[];
  serverCallOpen?: boolean;
  /** The answer so far, which paused replies add to. */
  text: string;
  outputRepairs: number;
  /** In a fork: it has looked at what became of its source's unknown writes. */
  sourceChecked?: boolean;
  /** Room must be made before the next request. `certain` means that the API has already turned one down. */
  contextFull?: { certain: boolean };
  compactionFailed?: boolean;
  /** Setbacks since the last reply that was kept. */
  setbacks: { dropped: number; cutOffs: number; compactions: number; nothingToCompact?: boolean; lastResort?: boolean };
  /** Writes that succeeded with no other write since. */
  written: { fingerprint: string; callId: string; at: number; content?: HeldContent }[];
  /** How often each recent call has given the same result. */
  repeats: Repeat[];
  /** The results and writes of this round, while they wait to be counted together. `since` is where it began in the log. */
  uncounted?: { since: number; results: Repeat[]; writes: string[] };
  /** How often each call of a polled tool was made, and when the last one ended. */
  polls?: { fingerprint: string; times: number; lastAt: number }[];
}

/** Everything that a conversation knows, as plain JSON. It crosses continue-as-new whole, so every list is bounded. */
export interface State {
  version: typeof STATE_VERSION;
  id: string;
  agent: string;
  user: User;
  parent?: Parent;
  description?: Description;
  inherited?: Inherited;
  /** The conversation closes after its first turn. */
  oneQuestion: boolean;
  seed: string;
  /** The run that the workflow takes itself to be (a reset makes another), since when, and the log's length at its start. */
  run: { id: string; since: number; firstSeq: number };
  /** The run that the latest workflow reset began. Event cursors name it. */
  resetRunId?: string;
  policy?: Policy;
  problem?: Problem;
  needsSetup: boolean;
  log: { sealed: SegmentRef[]; tail: LogEntry[]; length: number };
  context: Pick<Cursor, 'from' | 'base' | 'cached'> & { suspectBefore?: number };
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
  /** What people have denied since the user's last message. */
  denials: Denial[];
  /** The untrusted tools whose results have been read. Nothing ever clears this. */
  untrusted?: string[];
  /** In a sub-agent that has read any: its latest reply was output of only enums, numbers and booleans. */
  plainOutput?: boolean;
  /** Messages whose turns have begun, and which no guard has seen. */
  unguarded: { turnId: string; from: number }[];
  /** What budgets have yet to be told, by their ledgers' ids. */
  ledgerNews: (LedgerNews & { id: string })[];
  /** Decisions that wait for an edit to be checked. `inexactAt` is the path of a number that decoding changed. */
  decisions: (Decision & { decisionId: string; inexactAt?: string; preview?: string })[];
  /** Recent ids of decisions and settlements, and recent outcomes of approvals and unknown writes. */
  handled: string[];
  settled: { id: string; outcome: ApprovalOutcome | 'applied' | 'not_applied' }[];
  outbox: { notice: Notice; failures: number; retryAt: number }[];
  /** Set if there is a record: how much of the log it has, and which run sent that. */
  delivery?: { position: number; knownRun?: string };
  /** What the user has said while the conversation was busy. `from` is its place in the log, until guards have seen it. */
  userSaid?: (UserRemark & { from?: number })[];
  /** Recent outcomes of calls that waited, by their completion ids. */
  endedWaits?: { id: string; outcome: CallOutcome }[];
  scheduled?: ScheduledNews[];
  /** Which of `messageIds` the backend or staff chose. */
  newsIds?: string[];
  /** How many follow-ups the model has scheduled since the user last spoke. */
  followUps?: number;
  handOff?: HandOff & { expiresInMs: number };

  spend: Spend;
  usage: Usage;
  activeAt: number;
  closing?: CloseReason;
  result?: TurnResult;
}

export const noSpend = (): Spend => ({ rounds: 0, calls: 0, tokens: 0, dollars: 0 });

export function initialState(input: ConversationInput, id: string, seed: string, now: number): State {
  const { agent, user, question, parent } = input;
  return {
    version: STATE_VERSION,
    id,
    agent,
    user,
    parent,
    oneQuestion: question !== undefined,
    seed: parent?.seed ?? seed,
    run: { id: seed, since: now, firstSeq: 0 },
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
    denials: [],
    untrusted: parent?.untrusted,
    unguarded: [],
    ledgerNews: [],
    decisions: [],
    handled: [],
    settled: [],
    outbox: [],
    spend: noSpend(),
    usage: NO_USAGE,
    activeAt: now,
  };
}

/** Who an activity works for. */
export const subjectOf = ({ agent, user, parent }: State, traceparent?: string): Subject => ({
  agent,
  user,
  traceparent,
  rootId: parent?.rootId,
  guardedBy: parent?.guardedBy,
});

/** Whether a steering message waits for the model to read it. */
export const isSteered = ({ queue }: State): boolean =>
  queue.some(({ manner, interrupted }) => manner === 'steers' && !interrupted);

/** Appends to a list that keeps only its latest items. */
export function remember<T>(list: T[], item: T, max = 200): void {
  if (list.push(item) > max) list.shift();
}
