// A call that waits for its completion, from `waitFor()` to its answer.
import type { CheckedCompletion, Finding } from '../../contract/activities.ts';
import type { Receipt } from '../../contract/receipts.ts';
import { readProgress } from '../../contract/requests.ts';
import { say } from '../../contract/sentences.ts';
import { SIZES } from '../../contract/sizes.ts';
import { sameUser } from '../../contract/user.ts';
import { completionIdOf, type WaitingCall } from '../../contract/waiting.ts';
import { maskedArguments } from './approvals.ts';
import { defer, fitsInBackground, hasBackground } from './background.ts';
import { answerWith, type Call, inPhase, ofCall, type PhaseOf, refuse, type Wait } from './call.ts';
import { record } from './log.ts';
import { noticeSubject, post } from './outbox.ts';
import { giveReceipt, type Judge } from './receipts.ts';
import type { Moment, State } from './state.ts';

const MAX_UNCHECKED = 4;
const ALREADY_COMPLETED: Receipt = { status: 'already_settled', detail: 'The call has already been completed.' };

export const completionId = (state: State, call: Call): string =>
  completionIdOf(state.id, { ...call, callId: call.id });

const callOf = (state: State, id: string): Call | undefined =>
  state.calls.find((call) => completionId(state, call) === id);

const describeWait = (state: State, call: Call, { since, expiresAt }: Wait): WaitingCall => ({
  completionId: completionId(state, call),
  conversationId: state.id,
  ...ofCall(call),
  kind: call.plan.waitsFor ?? 'job',
  input: maskedArguments(call),
  background: call.background === true,
  since: new Date(since).toISOString(),
  expiresAt: new Date(expiresAt).toISOString(),
  progress: call.progress?.text,
});

export const isWaiting = ({ phase, completions }: Call): boolean => phase.name === 'waiting' && !completions?.length;

export const waitingCalls = (state: State): WaitingCall[] =>
  state.calls.flatMap((call) =>
    call.phase.name === 'waiting' && isWaiting(call) ? [describeWait(state, call, call.phase.wait)] : [],
  );

export function beginWait(moment: Moment, call: Call, given: { expiresInMs: number; background: boolean }): void {
  const { state, now } = moment;
  const wait = { since: now, expiresAt: now + given.expiresInMs };
  call.phase = { name: 'waiting', wait };
  call.completions ??= [];
  call.runningSince = undefined;
  if (call.completions.length > 0) return;
  const goesOn = given.background && !call.stopped && fitsInBackground(state);
  const shown = { ...describeWait(state, call, wait), background: goesOn || call.background === true };
  record(moment, { type: 'call_waiting', ...ofCall(call), call: shown });
  if (shown.kind === 'question') post(moment, { type: 'question', ...noticeSubject(state), call: shown });
  if (goesOn) defer(moment, call, 'goes_on');
}

/** A job can finish before `run` has returned, or although its attempt was lost. It cannot before its first attempt. */
function takesCompletion({ phase, plan, attempts, doubt }: Call): boolean {
  if (plan.waitsFor || plan.subAgent) return phase.name === 'waiting';
  if (phase.name === 'running') return phase.attemptStarted === true || doubt !== undefined;
  // After a reset a call is in doubt with no attempt of its own.
  if (['waiting', 'cancelling', 'in_doubt'].includes(phase.name)) return true;
  return phase.name !== 'answered' && attempts > 0 && doubt !== undefined;
}

function notWaiting(state: State, id: string, call?: Call): Receipt {
  const outcome = state.endedWaits?.find((ended) => ended.id === id)?.outcome;
  if (outcome === undefined && !call?.completions)
    return { status: 'not_found', detail: 'This conversation is not waiting for that call.' };
  if (outcome === 'ok' || outcome === 'error') return ALREADY_COMPLETED;
  const detail =
    outcome === 'unknown'
      ? 'The wait had ended, and the write was listed as unknown. An operator must settle it.'
      : `The wait had ${outcome === 'expired' ? 'expired' : 'been ended'}, so the model does not get this.`;
  return { status: 'already_settled', detail };
}

/** A job's completion stands at once. An answer from the user gets its receipt once it has been checked. */
export const receiveCompletion: Judge<'completion'> = ({ state }, completion, { head, inexactAt }) => {
  const { completionId: id, by, result, error } = completion;
  const call = callOf(state, id);
  if (by && !(sameUser(by, state.user) && (!call || call.plan.waitsFor))) return notWaiting(state, '');
  if (!call || !(call.completions?.length || takesCompletion(call))) return notWaiting(state, id, call);
  if (inexactAt !== undefined)
    return { status: 'invalid', detail: `${inexactAt} has more digits than a number can hold. Send it in quotes.` };
  call.completions ??= [];
  if (!call.plan.waitsFor && call.completions.length > 0) return ALREADY_COMPLETED;
  if (call.completions.length >= MAX_UNCHECKED)
    return { status: 'invalid', detail: 'Too many answers are being checked. Send it again.' };
  call.completions.push({ head, result, error });
  return call.plan.waitsFor ? undefined : { status: 'recorded' };
};

/** While an attempt may be about to start or run again, its own result comes first. */
export const hasCompletionDue = ({ completions, phase, doubt }: Call): boolean =>
  !!completions?.length && (phase.name !== 'running' || doubt !== undefined);

/** Without a verdict the check could not be made. */
export function takeCompletion(moment: Moment, call: Call, checked: CheckedCompletion | undefined): void {
  const { head, error } = call.completions?.shift() ?? {};
  if (head && call.plan.waitsFor) {
    const detail = checked?.outcome === 'invalid' ? checked.detail : 'The answer could not be checked. Send it again.';
    const isValid = checked !== undefined && checked.outcome !== 'invalid';
    giveReceipt(moment, head, isValid ? { status: 'recorded' } : { status: 'invalid', detail });
    if (!isValid) return;
    for (const later of call.completions?.splice(0) ?? []) giveReceipt(moment, later.head, ALREADY_COMPLETED);
  }
  // The job has said how it ended, which settles any doubt about the attempts that had its key.
  if (!call.triedAs) call.doubt = undefined;
  if (checked && checked.outcome !== 'invalid') answerWith(call, checked);
  else if (error === undefined) answerWith(call, { outcome: 'ok', content: say.unshowableResult(call.tool) });
  else answerWith(call, { outcome: 'error', content: say.unexplainedNo(call.tool) });
}

export function endWait(moment: Moment, call: Call): void {
  const wait = inPhase(call, 'waiting')?.wait;
  if (!wait || !isWaiting(call)) return;
  const phase = { name: 'cancelling', wait, expired: !call.stopped } as const;
  call.phase = phase;
  if (!call.plan.canCancel) takeCancellation(moment, call, phase, undefined);
}

/** Without a finding the job was not stopped, so it may yet take effect. */
export function takeCancellation(moment: Moment, call: Call, phase: PhaseOf<'cancelling'>, finding?: Finding): void {
  const { tool, plan } = call;
  const isRead = plan.effect === 'read';
  if (call.completions?.length) {
    call.phase = { name: 'waiting', wait: phase.wait };
  } else if (finding?.status === 'applied') {
    answerWith(call, { outcome: 'ok', content: finding.content, rule: finding.rule });
  } else if (!isRead && !finding && !phase.expired && hasBackground(moment.state)) {
    // As any write in flight, it is seen through.
    Object.assign(call, { phase: { name: 'waiting', wait: phase.wait }, stopped: undefined });
    defer(moment, call, 'goes_on');
  } else {
    if (phase.expired) refuse(call, 'expired', isRead ? say.noAnswer(tool) : say.notCompleted(tool));
    else refuse(call, 'not_run', say.interrupted(tool));
    if (isRead || finding?.status === 'not_applied') return;
    call.doubt = { cause: 'not_completed', settledAt: moment.now + (plan.settleTimeMs ?? 0) };
    // A job that is neither stopped nor overdue can still take effect after `reconcile` has said that it has not.
    if (!finding && !phase.expired) answerWith(call, { outcome: 'unknown', content: say.unknownOutcome(tool) });
  }
}

export function receiveProgress(moment: Moment, payload: unknown): void {
  const { completionId: id = '', text } = readProgress(payload) ?? {};
  const call = callOf(moment.state, id);
  if (!call || text === undefined || text === call.progress?.text) return;
  call.progress = { text, reports: (call.progress?.reports ?? 0) + 1 };
  if (call.progress.reports <= SIZES.progressEvents) record(moment, { type: 'call_progress', ...ofCall(call), text });
}
