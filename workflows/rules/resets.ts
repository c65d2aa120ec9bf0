import type { Recalled } from '../../contract/activities.ts';
import { joinUntrusted } from '../../contract/policy.ts';
import { say } from '../../contract/sentences.ts';
import type { Answer, Call } from './call.ts';
import { beginDeliveries } from './delivery.ts';
import { reserveAgain } from './holds.ts';
import { record } from './log.ts';
import type { Moment } from './state.ts';
import { addUnknownWrite } from './unknown-writes.ts';

/** Turns the writes that a reset forgot into doubts and unknown writes, so that none silently runs again. */
export function takeForgottenWrites(moment: Moment, { runId, forgotten, hasRecord }: Recalled): void {
  const { state, now } = moment;
  // Several calls can notice one reset at once.
  if (state.run.id === runId) return;
  // After a reset to its first task, a conversation can close before it has read a policy.
  if (hasRecord) beginDeliveries(moment);
  state.run = { ...state.run, id: runId, since: now };
  state.resetRunId = runId;
  record(moment, { type: 'reset', runId });

  for (const call of state.calls) {
    const tried = forgotten?.find(({ callId }) => callId === call.id);
    reserveAgain(call, tried?.holds);
    const { input, key, idempotencyKey, startedJob } = tried ?? {};
    call.hasForgottenJob ||= startedJob;
    if (idempotencyKey && idempotencyKey !== call.plan.idempotencyKey && moment.patched('reset-keeps-tried-key'))
      call.triedAs = { input, idempotencyKey, key };
    else if (call.plan.effect === 'read' || (forgotten && !tried)) continue;
    call.doubt = { cause: 'reset', settledAt: now + (call.plan.settleTimeMs ?? 0) + call.plan.timeoutMs };
  }
  for (const write of forgotten ?? []) {
    const { callId, tool, input, key, idempotencyKey = '', holds, afterUntrusted, askedAs = [] } = write;
    const known = [...state.calls.map(({ id }) => id), ...state.unknownWrites.map((unknown) => unknown.callId)];
    if (known.includes(callId)) continue;
    const turnId = state.turn?.id ?? write.turnId;
    addUnknownWrite(moment, { turnId, callId, tool, input, key, idempotencyKey, holds, cause: 'reset' });
    // Like any unknown write, it counts as made in this turn unless it is settled as not applied.
    if (!state.parent)
      state.turn?.written.push(...askedAs.map((fingerprint) => ({ fingerprint, callId, at: state.log.length })));
    // The model is shown the arguments, which an outsider may have dictated.
    state.untrusted = joinUntrusted(state.untrusted, afterUntrusted);
    state.remarks.push(say.forgottenWrite(tool, callId, input));
  }
}

export function ruleOutReset(call: Call): void {
  call.stopped = { resetRuledOut: true };
}

/**
 * A reset applies later signals at once, and lets deadlines pass. So a write that had run can now be denied, expire or
 * be blocked, with no activity to notice the reset before the model is told.
 */
export function mayHideReset({ patched }: Moment, { plan, phase, stopped }: Call, { outcome }: Answer): boolean {
  const isChecked = stopped?.resetRuledOut || (phase.name === 'refused' && phase.resetRuledOut);
  if (plan.effect === 'read' || isChecked || phase.name === 'answered') return false;
  return ['denied', 'expired', 'not_run'].includes(outcome) && patched('check-reset-before-refusal');
}

export function confirmRefusal(call: Call, answer: Answer): void {
  call.phase = { name: 'refused', answer, resetRuledOut: true };
}
