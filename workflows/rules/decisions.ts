import { type Decision, type DecisionResult, describeNeeds, mayDecide, unmetNeeds } from '../../contract/approvals.ts';
import { mask } from '../../contract/paths.ts';
import type { CallPlan } from '../../contract/plans.ts';
import { say } from '../../contract/sentences.ts';
import { approvalId, expireApproval, needsApproval, settleApproval } from './approvals.ts';
import { record } from './journal.ts';
import { type Call, type OpenApproval, remember, type State } from './state.ts';
import { readDecision } from './typed-input.ts';

type Identified = State['decisions'][number];
type Verdict = Omit<DecisionResult, 'decisionId'>;

const MAX_WAITING = 8;

function conclude(
  state: State,
  decision: Partial<Decision> & { decisionId: string },
  verdict: Verdict,
  call?: Call,
): void {
  state.decisions = state.decisions.filter((other) => other !== decision);
  // Without its call, nothing says which of an edit's fields are secret.
  const input = call && mask(decision.input, call.plan.secret);
  record(state, {
    type: 'decision',
    turnId: call?.turnId,
    decision: { ...decision, input },
    result: { ...verdict, decisionId: decision.decisionId },
  });
  if (verdict.status === 'recorded') remember(state.handled, decision.decisionId);
}

function notOpen(state: State, id: string): Verdict {
  const outcome = state.settled.find((one) => one.id === id)?.outcome;
  if (outcome === undefined || outcome === 'applied' || outcome === 'not_applied') {
    return { status: 'not_found', detail: 'This conversation is not waiting for that approval.' };
  }
  const what =
    outcome === 'expired'
      ? 'has expired'
      : outcome === 'replaced'
        ? 'was replaced after an edit'
        : `was already ${outcome}`;
  return { status: 'already_settled', outcome, detail: `The approval ${what}.` };
}

function objection({ approval }: OpenApproval, { approver, verdict, input }: Decision): string | undefined {
  const { needs, requester, votes } = approval;
  if (approver.tenant !== requester.tenant) return 'The approver belongs to another tenant.';
  if (!mayDecide(approver, needs, requester)) {
    return approver.id === requester.id
      ? 'The requester cannot decide for a role.'
      : `This approval needs ${describeNeeds(needs)}.`;
  }
  const repeats =
    verdict === 'approve' && input === undefined && votes.some((vote) => vote.approver.id === approver.id);
  return repeats ? 'This approver has already approved. Someone else must.' : undefined;
}

function addVote({ approval }: OpenApproval, { approver, reason }: Decision): void {
  if (approval.votes.some((vote) => vote.approver.id === approver.id)) return;
  // Only the roles that matter are kept, as votes cross continue-as-new.
  const roles = approver.roles?.filter((role) => approval.needs.some((need) => need !== 'user' && need.role === role));
  approval.votes.push({ approver: { ...approver, roles }, reason, at: new Date(Date.now()).toISOString() });
}

function vote(state: State, call: Call, waiting: OpenApproval, decision: Identified): void {
  addVote(waiting, decision);
  const approvers = waiting.approval.votes.map(({ approver }) => approver);
  const complete = unmetNeeds(waiting.approval.needs, approvers, state.user).length === 0;
  conclude(state, decision, { status: 'recorded', outcome: complete ? 'approved' : 'pending' }, call);
  if (!complete) return;
  call.approvers = approvers;
  settleApproval(state, call, 'approved');
}

function judge(state: State, decision: Identified): void {
  const call = state.calls.find((one) => one.waiting?.approval.id === decision.approvalId);
  // With no worker about, the timer and the signal arrive together, and nothing tells which came first.
  if (call?.waiting && !call.waiting.editing && Date.now() >= Date.parse(call.waiting.approval.expiresAt)) {
    expireApproval(state, call);
  }
  const waiting = call?.waiting;
  if (!call || !waiting) {
    conclude(state, decision, notOpen(state, decision.approvalId));
    return;
  }
  if (waiting.editing) return;
  const detail = objection(waiting, decision);
  if (detail) {
    conclude(state, decision, { status: 'not_allowed', outcome: 'pending', detail }, call);
  } else if (decision.verdict === 'deny') {
    conclude(state, decision, { status: 'recorded', outcome: 'denied' }, call);
    call.refusal = { outcome: 'denied', content: say.denied(call.tool, decision.reason) };
    settleApproval(state, call, 'denied');
  } else if (decision.input !== undefined) {
    waiting.editing = decision.decisionId;
  } else {
    vote(state, call, waiting, decision);
  }
}

/** Judges decisions in the order in which they came. Those behind an edit stay until it has been checked. */
export function judgeDecisions(state: State): void {
  for (const decision of [...state.decisions]) judge(state, decision);
}

export function receiveDecision(state: State, payload: unknown): void {
  const read = readDecision(payload);
  const given = 'value' in read ? read.value : read.given;
  const decisionId = given.decisionId ?? `signal-${state.log.length}-${state.decisions.length}`;
  if (state.handled.includes(decisionId) || state.decisions.some((other) => other.decisionId === decisionId)) return;
  if ('problem' in read) {
    conclude(state, { ...given, decisionId }, { status: 'invalid', detail: read.problem });
  } else if (state.decisions.length >= MAX_WAITING) {
    conclude(
      state,
      { ...given, decisionId },
      { status: 'invalid', detail: 'Too many edits are being checked. Send it again.' },
    );
  } else {
    state.decisions.push({ ...read.value, decisionId });
    judgeDecisions(state);
  }
}

function applyEdit(
  state: State,
  call: Call,
  waiting: OpenApproval,
  decision: Identified,
  plan: CallPlan | undefined,
): void {
  if (plan?.kind !== 'run') {
    const detail = plan?.problem ?? plan?.text ?? 'The edit could not be checked. Send it again.';
    conclude(state, decision, { status: 'invalid', outcome: 'pending', detail }, call);
    return;
  }
  if (plan.fingerprint === call.plan.fingerprint) {
    vote(state, call, waiting, decision);
    return;
  }
  if (call.doubt) {
    const detail = 'An earlier attempt may have taken effect, so the arguments cannot change. Approve or deny.';
    conclude(state, decision, { status: 'invalid', outcome: 'pending', detail }, call);
    return;
  }
  // Earlier votes were for other arguments. Only the editor's own counts, and only if it is enough by itself.
  const edited: Call = { ...call, input: decision.input, plan, edited: true, approvers: [decision.approver] };
  if (needsApproval(state, edited)) {
    const replacedBy = approvalId(state);
    conclude(state, decision, { status: 'recorded', outcome: 'replaced', replacedBy }, call);
    settleApproval(state, call, 'replaced');
    Object.assign(call, edited, {
      approvers: [],
      waiting: undefined,
      replaces: waiting.approval.id,
      nextApprovalId: replacedBy,
    });
    return;
  }
  Object.assign(call, edited);
  waiting.approval = { ...waiting.approval, votes: [], preview: undefined };
  addVote(waiting, decision);
  conclude(state, decision, { status: 'recorded', outcome: 'approved' }, call);
  settleApproval(state, call, 'approved');
}

/** Takes the plan for an edit's arguments, or undefined if none could be made. */
export function finishEdit(state: State, call: Call, decision: Identified, plan: CallPlan | undefined): void {
  const { waiting } = call;
  if (waiting?.editing === decision.decisionId) {
    waiting.editing = undefined;
    applyEdit(state, call, waiting, decision, plan);
  }
  judgeDecisions(state);
}
