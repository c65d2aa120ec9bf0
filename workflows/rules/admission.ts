import { mask } from '../../contract/paths.ts';
import type { PlannedCall, RunPlan } from '../../contract/plans.ts';
import { say } from '../../contract/sentences.ts';
import { jsonBytes, SIZES } from '../../contract/sizes.ts';
import { needsApproval } from './approvals.ts';
import { alreadyAsked } from './background.ts';
import { type Answer, type Call, ofCall } from './call.ts';
import { capReached, charge, describeCap } from './caps.ts';
import { repeatDenial } from './denials.ts';
import { record } from './log.ts';
import { notRunAfter, putInOrder } from './order.ts';
import { schedulePoll } from './polling.ts';
import { beginCounting, countRepeat } from './repeats.ts';
import { isSteered, type Moment, type State, type Turn } from './state.ts';
import { isBlocked } from './unknown-writes.ts';

const runsOnce = (plan: RunPlan): boolean => plan.effect !== 'read' && !plan.repeatable;

const fingerprints = ({ fingerprint, asked }: RunPlan): string[] => (asked ? [fingerprint, asked] : [fingerprint]);

const notRun = (content: string): Answer => ({ outcome: 'not_run', content });

/** Opens a call, or gives its answer at once. A duplicate of an open call gets neither: it shares that call's answer. */
function admit(moment: Moment, turn: Turn, { id, tool, input, plan }: PlannedCall, seed: string): Answer | undefined {
  const { state } = moment;
  turn.cap ??= capReached(state, turn, ['calls']);
  // A reset may have moved the interrupt ahead of a write that ran. Such a call is opened as stopped, which checks that.
  const mayHaveRun = () => plan.kind === 'run' && plan.effect !== 'read' && !turn.cap;
  if (turn.interrupted && !(mayHaveRun() && moment.patched('check-reset-before-refusal')))
    return notRun(say.interrupted(tool));
  if (turn.cap) return notRun(say.capReached(tool, describeCap(turn.cap)));
  if (!turn.interrupted) charge(state, turn, undefined, { calls: 1 });
  if (plan.kind === 'rejected') {
    const note = plan.fingerprint && countRepeat(turn, state.policy?.repeats ?? 0, plan.fingerprint, plan.text);
    return { outcome: plan.outcome ?? 'rejected', content: plan.text, note: note || undefined, rule: plan.rule };
  }
  const isSame = (open: Call) =>
    [...open.askedAs, open.plan.fingerprint].some((one) => fingerprints(plan).includes(one));
  const same = runsOnce(plan) ? state.calls.find(isSame) : undefined;
  if (same?.background) return notRun(alreadyAsked(same));
  if (same) {
    same.duplicateCallIds.push(id);
    return undefined;
  }
  const call: Call = {
    id,
    tool,
    turnId: turn.id,
    seed,
    traceparent: turn.traceparent,
    input,
    plan,
    phase: { name: 'checking' },
    askedAs: fingerprints(plan),
    duplicateCallIds: [],
    approvers: [],
    attempts: 0,
    replans: 0,
    ...(turn.interrupted && { stopped: { resetRuledOut: false } }),
  };
  const outlivesRound = plan.gate?.background || plan.effect !== 'read';
  if (outlivesRound && jsonBytes([state.calls, state.unknownWrites, call]) > SIZES.heldCallBytes) {
    return notRun(say.tooMuchWaiting(tool));
  }
  schedulePoll(turn, call);
  repeatDenial(moment, call);
  putInOrder(state, call);
  state.calls.push(call);
  return undefined;
}

/** Takes in the calls of one reply. From here on each either has its result in the log or is in `state.calls`. */
export function admitCalls(moment: Moment, turn: Turn, calls: PlannedCall[], seed: string): void {
  const { state } = moment;
  turn.cap ??= capReached(state, turn);
  if (!turn.cap) charge(state, turn, undefined, { rounds: 1 });
  beginCounting(moment, turn, calls);
  let failedWrite: string | undefined;
  for (const call of calls) {
    const ids = ofCall({ ...call, turnId: turn.id });
    record(moment, { type: 'call_requested', ...ids, input: mask(call.input, call.plan.secret) });
    const isWrite = call.plan.kind === 'run' ? call.plan.effect !== 'read' : !call.plan.isRead;
    const isStopped = failedWrite !== undefined && isWrite && !turn.cap && !turn.interrupted;
    const answer = isStopped ? notRunAfter(call.tool, failedWrite ?? '') : admit(moment, turn, call, seed);
    if (answer && isWrite && state.policy?.writesInOrder) failedWrite ??= call.tool;
    const undeclared = (call.plan.kind === 'rejected' && !call.plan.declared) || undefined;
    if (answer) record(moment, { type: 'call_finished', ...ids, ...answer, attempts: 0, undeclared });
  }
  const open = state.calls.filter(({ background }) => !background);
  if (open.length > 1 && open.some(({ plan }) => plan.alone) && moment.patched('alone-keeps-order')) {
    for (const call of open) call.keepsOrder = true;
  }
}

/** A write that the model asked for before it had read the user's latest message, and that nobody has acted on yet. */
function isOutOfDate(state: State, call: Call): boolean {
  const { plan, phase, attempts, approvers } = call;
  const hasBegun = attempts > 0 || (phase.name === 'running' && phase.attemptStarted);
  const wasPutToPeople = call.background || approvers.length > 0 || call.edit || call.approval || plan.overBudget;
  return plan.effect !== 'read' && !hasBegun && !wasPutToPeople && isSteered(state);
}

/** Why an open call must not go on to approval or to an attempt, if there is a reason. */
export function reasonNotToRun(state: State, call: Call): Answer | undefined {
  const { tool, plan } = call;
  if (call.stopped) return notRun(say.interrupted(tool));
  if (isBlocked(state, call)) return notRun(say.blockedByUnknown(tool));
  if (isOutOfDate(state, call)) return notRun(say.userSpoke(tool));
  const earlier = runsOnce(plan) && state.turn?.written.find((write) => fingerprints(plan).includes(write.fingerprint));
  if (!earlier) return undefined;
  const { content = say.seeEarlierResult(tool), callId } = earlier;
  return { outcome: 'repeat', content, note: say.repeatedWrite(callId) };
}

/** Whether a concurrency slot is free for the call. A call that waits for people holds others up only to keep an order. */
export function mayStart(state: State, call: Call): boolean {
  // These wait for the model's answer, so the turn must not wait for them.
  const isOnHold = ({ held, phase }: Call) => held && ['awaiting_approval', 'delegated'].includes(phase.name);
  const running = state.calls.filter((other) => other.runningSince !== undefined && !isOnHold(other));
  const isAway = (other: Call) =>
    isOnHold(other) || (other.background && (other.deferred === 'goes_on' || other.completions !== undefined));
  const isInLine = (other: Call) =>
    !isAway(other) && ((other.keepsOrder && !other.background) || !needsApproval(state, other));
  const ahead = state.calls.slice(0, state.calls.indexOf(call)).filter(isInLine);
  if (call.plan.alone) return running.length === 0 && ahead.length === 0;
  return running.length < (state.policy?.concurrency ?? 1) && ![...running, ...ahead].some((other) => other.plan.alone);
}

export function enqueueCall(call: Call): void {
  call.phase = { name: 'queued' };
}

export function takeSlot(state: State, call: Call): void {
  call.runningSince = state.log.length;
  call.phase = { name: call.plan.spends ? 'reserving' : 'running' };
}
