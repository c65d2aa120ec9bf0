import type { Approval } from '../../contract/approvals.ts';
import type { Hold } from '../../contract/budgets.ts';
import type { HeldContent } from '../../contract/content.ts';
import type { CallOutcome, Deferral } from '../../contract/log.ts';
import type { RunPlan } from '../../contract/plans.ts';
import type { PolicyRule } from '../../contract/policy.ts';
import type { RequestHead } from '../../contract/receipts.ts';
import type { Approver } from '../../contract/user.ts';
import type { Completion } from '../../contract/waiting.ts';
import type { DoubtCause, UnknownWrite } from '../../contract/writes.ts';

/** How a call ends, and what the model is told. */
export type Answer = {
  outcome: CallOutcome;
  content: HeldContent;
  note?: string;
  rule?: PolicyRule;
  /** The untrusted tools that a sub-agent read to make this answer. */
  read?: string[];
  typedByUser?: boolean;
  /** The digest under which a worker keeps `content`. */
  cachedAs?: string;
  /** The model or the user asked for this ending, so a call in the background needs no turn to report it. */
  expected?: boolean;
};

/** Until `settledAt` an attempt may still be at work, so "not applied" proves nothing if it was `askedEarly`. */
export type Doubt = { cause: DoubtCause; settledAt: number; askedEarly?: boolean };

interface Delegation {
  task: string;
  childId?: string;
  /** The sub-agent's unknown writes that this conversation now owns, by the sub-agent's ids. */
  takenOver: { id: string; tool: string }[];
  /** Set once the sub-agent is to outlive the run that started it. `told` is a tag of the inheritance that it has. */
  detachedAt?: number;
  told?: string;
  mayHaveEnded?: boolean;
  /** When the sub-agent said that it was about to end. */
  endingAt?: number;
}

export type Wait = { since: number; expiresAt: number };

export type Phase =
  /** After an edit, the editor has already been told the id of the next approval. */
  | { name: 'checking'; nextApprovalId?: string }
  /** `editing` is the decision whose edit is being checked. Later decisions wait for it. */
  | { name: 'awaiting_approval'; approval: Approval; remindAt?: number; editing?: string; staffPreview?: string }
  /** The model has repeated a call of a polled tool, and it is not due yet. */
  | { name: 'awaiting_poll' }
  | { name: 'awaiting_earlier_writes' }
  | { name: 'queued' }
  | { name: 'reserving' }
  | { name: 'running'; attemptStarted?: boolean }
  | { name: 'backing_off'; until: number }
  | { name: 'waiting'; wait: Wait }
  /** The wait is over, and the tool is asked to stop its job. */
  | { name: 'cancelling'; wait: Wait; expired: boolean }
  /** The backend is being asked. If the attempt was not applied, the call goes on with `next`. */
  | { name: 'in_doubt'; doubt: Doubt; next: Phase }
  | ({ name: 'delegated' } & Delegation)
  /** A definite no, from the tool or from people. It becomes the answer unless an earlier attempt is in doubt. */
  | { name: 'refused'; answer: Answer; resetRuledOut?: boolean }
  | { name: 'guarding_result'; answer: Answer }
  | { name: 'answered'; answer: Answer };

export type PhaseOf<Name extends Phase['name']> = Extract<Phase, { name: Name }>;

/** Where a call stands is its `phase`. The other fields are facts about it that hold in any phase. */
export interface Call {
  id: string;
  tool: string;
  turnId: string;
  seed: string;
  traceparent?: string;
  input: unknown;
  plan: RunPlan;
  phase: Phase;
  /** The fingerprints of what the model asked for. Asking again after an edit is still a repeat. */
  askedAs: string[];
  /** Identical writes of the same reply, which share this call's answer. */
  duplicateCallIds: string[];
  /** Who approved the present arguments. */
  approvers: Approver[];
  /** A person changed the arguments. `replaces` is the approval that ended for it. */
  edit?: { replaces?: string };
  /** The approval that let the call through, for a tool with terms. If those then changed, it was replaced. */
  approval?: { id: string; replaced?: boolean };
  /** What it has reserved in budgets, or may have. */
  holds?: Hold[];
  /** The model was told "waiting for approval", so the outcome gets a turn of its own. */
  background?: boolean;
  deferred?: Deferral;
  /** No approval can release it until the model has answered the user's steering message. */
  held?: boolean;
  /** Its sub-agent is told what the user says. */
  hearsUser?: boolean;
  /** Completions that have yet to become its answer. It is set from the first wait or completion on. */
  completions?: (Pick<Completion, 'result' | 'error'> & { head: RequestHead })[];
  progress?: { text: string; reports: number };
  /** Its reply has a call that runs alone, so the reply's calls do not pass one that waits for people. */
  keepsOrder?: boolean;
  stopped?: { resetRuledOut: boolean };
  /** The log's length when the call took the concurrency slot that it holds. */
  runningSince?: number;
  attempts: number;
  replans: number;
  /** An attempt may have taken effect. A reset can find that out in any phase. */
  doubt?: Doubt;
  /** What a reset's abandoned run tried, if that had another key, as after an edit. Only an operator can find it. */
  triedAs?: Pick<UnknownWrite, 'input' | 'key' | 'idempotencyKey'>;
  /** A reset's abandoned run started its job, which may take effect at any time. */
  hasForgottenJob?: boolean;
}

export const inPhase = <Name extends Phase['name']>({ phase }: Call, name: Name) =>
  phase.name === name ? (phase as PhaseOf<Name>) : undefined;

export const ofCall = ({ turnId, id, tool }: Pick<Call, 'turnId' | 'id' | 'tool'>) => ({ turnId, callId: id, tool });

export function refuse(call: Call, outcome: CallOutcome, content: string, rule?: PolicyRule): void {
  call.phase = { name: 'refused', answer: { outcome, content, rule } };
}

export function answerWith(call: Call, answer: Answer): void {
  call.phase = { name: 'answered', answer };
}

export function checkAgain(call: Call): void {
  call.phase = { name: 'checking' };
}
