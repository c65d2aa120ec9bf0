import type { EditedPlan } from '../../contract/activities.ts';
import { type Decision, type DecisionResult, describeNeeds, isOutsider, mayDecide } from '../../contract/approvals.ts';
import { EDIT_IN_DOUBT, editAsksAgain } from '../../contract/inquiries.ts';
import { mask } from '../../contract/paths.ts';
import type { CallPlan, RunPlan } from '../../contract/plans.ts';
import type { PolicyRule } from '../../contract/policy.ts';
import { say } from '../../contract/sentences.ts';
import { readDecision } from '../../contract/signal-input.ts';
import { sameUser } from '../../contract/user.ts';
import {
  approvalId,
  expireApproval,
  groundsOf,
  isHeld,
  needsApproval,
  settleApproval,
  stillNeeded,
  type Waiting,
} from './approvals.ts';
import { type Call, inPhase, refuse } from './call.ts';
import { record } from './log.ts';
import { type Moment, remember, type State } from './state.ts';

type Identified = State['decisions'][number];
type Given = Partial<Identified> & { decisionId: string };
type Verdict = Omit<DecisionResult, 'decisionId'>;

const MAX_WAITING = 8;
const HELD: Verdict = {
  status: 'recorded',
  outcome: 'pending',
  detail:
    "The call has all its approvals. It runs once the agent has answered the user's latest message, unless it is withdrawn.",
};

function conclude(moment: Moment, decision: Given, verdict: Verdict, call?: Call, rule?: PolicyRule): void {
  const { state } = moment;
  state.decisions = state.decisions.filter((other) => other !== decision);
  const { inexactAt: _inexactAt, preview, ...given } = decision;
  // Without its call, nothing says which of an edit's fields are secret.
  const input = call && mask(decision.input, call.plan.secret);
  record(moment, {
    type: 'decision',
    turnId: call?.turnId,
    decision: { ...given, input },
    result: { ...verdict, decisionId: decision.decisionId },
    ...(rule && { rule }),
    ...(preview && { preview }),
  });
  if (verdict.status === 'recorded') remember(state.handled, decision.decisionId);
}

export function notOpen(state: State, id: string): Verdict {
  const outcome = state.settled.find((one) => one.id === id)?.outcome;
  if (outcome === undefined || outcome === 'applied' || outcome === 'not_applied') {
    return { status: 'not_found', detail: 'This conversation is not waiting for that approval.' };
  }
  const what: Record<string, string> = { expired: 'has expired', replaced: 'was replaced after an edit' };
  return { status: 'already_settled', outcome, detail: `The approval ${what[outcome] ?? `was already ${outcome}`}.` };
}

function objection({ approval }: Waiting, { approver, verdict, input }: Decision): string | undefined {
  const { needs, requester, votes } = approval;
  if (isOutsider(approver, needs, requester)) return 'The approver belongs to another tenant.';
  if (!mayDecide(approver, needs, requester)) {
    return approver.id === requester.id
      ? 'The requester cannot decide for a role.'
      : `This approval needs ${describeNeeds(needs)}.`;
  }
  const repeats =
    verdict === 'approve' && input === undefined && votes.some((vote) => sameUser(vote.approver, approver));
  return repeats ? 'This approver has already approved. Someone else must.' : undefined;
}

const settledBy = ({ approver: { id, tenant, roles }, reason }: Pick<Decision, 'approver' | 'reason'>) => ({
  decidedBy: { id, tenant, roles },
  reason,
});

function addVote({ approval }: Waiting, { approver, reason }: Decision, now: number): void {
  if (approval.votes.some((vote) => sameUser(vote.approver, approver))) return;
  // Only the roles that matter are kept, as votes cross continue-as-new.
  const roles = approver.roles?.filter((role) => approval.needs.some((need) => need !== 'user' && need.role === role));
  approval.votes.push({ approver: { ...approver, roles }, reason, at: new Date(now).toISOString() });
}

function vote(moment: Moment, call: Call, waiting: Waiting, decision: Identified): void {
  addVote(waiting, decision, moment.now);
  if (stillNeeded(waiting.approval).length === 0) approve(moment, call, waiting, decision);
  else conclude(moment, decision, { status: 'recorded', outcome: 'pending' }, call);
}

function approve(moment: Moment, call: Call, { approval }: Waiting, decision: Identified): void {
  const held = isHeld(moment.state, call);
  conclude(moment, decision, held ? HELD : { status: 'recorded', outcome: 'approved' }, call);
  call.approvers = held ? [] : approval.votes.map(({ approver }) => approver);
  if (!held) settleApproval(moment, call, 'approved', settledBy(decision));
}

/** Lets through the calls that got all their votes while they were held. */
export function releaseApproved(moment: Moment): void {
  for (const call of moment.state.calls) {
    const waiting = inPhase(call, 'awaiting_approval');
    const last = waiting?.approval.votes.at(-1);
    if (!waiting || !last || waiting.editing || isHeld(moment.state, call)) continue;
    const approvers = waiting.approval.votes.map(({ approver }) => approver);
    if (needsApproval(moment.state, { ...call, approvers })) continue;
    call.approvers = approvers;
    settleApproval(moment, call, 'approved', settledBy(last));
  }
}

function judge(moment: Moment, decision: Identified): void {
  const call = moment.state.calls.find((one) => inPhase(one, 'awaiting_approval')?.approval.id === decision.approvalId);
  const waiting = call && inPhase(call, 'awaiting_approval');
  // With no worker about, the timer and the signal arrive together, and nothing tells which came first.
  const isLate = call && waiting && !waiting.editing && moment.now >= Date.parse(waiting.approval.expiresAt);
  if (isLate) expireApproval(moment, call);
  if (!call || !waiting || isLate) {
    conclude(moment, decision, notOpen(moment.state, decision.approvalId));
    return;
  }
  if (waiting.editing) return;
  const detail = objection(waiting, decision);
  if (detail) {
    conclude(moment, decision, { status: 'not_allowed', outcome: 'pending', detail }, call);
  } else if (decision.verdict === 'deny') {
    conclude(moment, decision, { status: 'recorded', outcome: 'denied' }, call);
    settleApproval(moment, call, 'denied', settledBy(decision));
    refuse(call, 'denied', say.denied(call.tool, decision.reason));
  } else if (decision.input !== undefined) {
    waiting.editing = decision.decisionId;
  } else {
    vote(moment, call, waiting, decision);
  }
}

/** Judges decisions in the order in which they came. Those behind an edit stay until it has been checked. */
export function judgeDecisions(moment: Moment): void {
  for (const decision of [...moment.state.decisions]) judge(moment, decision);
}

export function receiveDecision(moment: Moment, payload: unknown, inexactAt?: string): void {
  const { state } = moment;
  const read = readDecision(payload);
  const given = 'value' in read ? read.value : read.given;
  const decisionId = given.decisionId ?? `signal-${state.log.length}-${state.decisions.length}`;
  if (state.handled.includes(decisionId) || state.decisions.some((other) => other.decisionId === decisionId)) return;
  if ('problem' in read) {
    conclude(moment, { ...given, decisionId }, { status: 'invalid', detail: read.problem });
  } else if (state.decisions.length >= MAX_WAITING) {
    const detail = 'Too many edits are being checked. Send it again.';
    conclude(moment, { ...given, decisionId }, { status: 'invalid', detail });
  } else {
    state.decisions.push({ ...read.value, decisionId, inexactAt });
    judgeDecisions(moment);
  }
}

function applyEdit(moment: Moment, call: Call, waiting: Waiting, decision: Identified, plan?: CallPlan): void {
  const rule = plan?.kind === 'rejected' ? plan.rule : undefined;
  const reject = (detail: string) =>
    conclude(moment, decision, { status: 'invalid', outcome: 'pending', detail }, call, rule);
  if (plan?.kind !== 'run') reject(plan?.problem ?? plan?.text ?? 'The edit could not be checked. Send it again.');
  else if (plan.fingerprint === call.plan.fingerprint) vote(moment, call, waiting, decision);
  else if (call.doubt) reject(EDIT_IN_DOUBT);
  else changeArguments(moment, call, waiting, decision, plan);
}

/** Earlier votes were for other arguments. Only the editor's own counts, and only if it is enough by itself. */
function changeArguments(moment: Moment, call: Call, waiting: Waiting, decision: Identified, plan: RunPlan): void {
  const edited = { input: decision.input, plan, edit: call.edit ?? {}, approvers: [decision.approver] };
  if (editAsksAgain(call.plan, plan, decision.approver, moment.state.user)) {
    const replacedBy = approvalId(moment);
    conclude(moment, decision, { status: 'recorded', outcome: 'replaced', replacedBy }, call);
    settleApproval(moment, call, 'replaced', settledBy(decision));
    Object.assign(call, edited, { approvers: [], edit: { replaces: waiting.approval.id } });
    call.phase = { name: 'checking', nextApprovalId: replacedBy };
    return;
  }
  Object.assign(call, edited);
  // A held approval stays open, and is released by what the new arguments need.
  const needs = (isHeld(moment.state, call) && plan.gate?.needs) || waiting.approval.needs;
  waiting.approval = { ...waiting.approval, needs, votes: [], preview: undefined, ...groundsOf(plan) };
  waiting.staffPreview = undefined;
  addVote(waiting, decision, moment.now);
  approve(moment, call, waiting, decision);
  if (call.approvers.length > 0) call.approvers = edited.approvers;
}

/** Takes the plan for an edit's arguments, or undefined if none could be made. */
export function finishEdit(moment: Moment, call: Call, decision: Identified, edited: EditedPlan | undefined): void {
  const waiting = inPhase(call, 'awaiting_approval');
  if (waiting?.editing === decision.decisionId) {
    waiting.editing = undefined;
    const { preview, ...plan } = edited ?? {};
    decision.preview = preview;
    applyEdit(moment, call, waiting, decision, edited && (plan as CallPlan));
  }
  judgeDecisions(moment);
  releaseApproved(moment);
}
