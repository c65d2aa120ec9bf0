import { say } from '../../contract/sentences.ts';
import { FOLLOW_UP_PREFIX } from '../../contract/waking.ts';
import { settleApproval } from './approvals.ts';
import { type Answer, type Call, inPhase } from './call.ts';
import { notOpen } from './decisions.ts';
import { unschedule } from './news.ts';
import type { Judge } from './receipts.ts';
import type { Moment } from './state.ts';
import { isWaiting } from './waits.ts';

function withdraw(moment: Moment, call: Call, by: 'user' | 'model'): void {
  settleApproval(moment, call, 'withdrawn', { reason: `The ${by === 'user' ? by : 'agent'} withdrew the request.` });
  const content = by === 'user' ? say.withdrawnByUser(call.tool) : say.withdrawnByModel(call.tool);
  call.phase = { name: 'refused', answer: { outcome: 'not_run', content, expected: true } };
}

export const receiveWithdrawal: Judge<'withdraw'> = (moment, { approvalId, conversationId }) => {
  const { state } = moment;
  const isOwn = [undefined, state.id, state.parent?.rootId].includes(conversationId);
  const call = state.calls.find((one) => inPhase(one, 'awaiting_approval')?.approval.id === approvalId);
  if (!call || !isOwn) {
    const { status, detail } = notOpen(state, isOwn ? approvalId : '');
    return { status: status === 'not_found' ? status : 'already_settled', detail };
  }
  withdraw(moment, call, 'user');
  return { status: 'recorded' };
};

/** The model's `withdraw_call`. It says "withdrawn" only of a call that surely has not run. */
export function withdrawForModel(moment: Moment, callId: string): Answer {
  if (unschedule(moment, FOLLOW_UP_PREFIX + callId, 'cancelled'))
    return { outcome: 'ok', content: say.followUpCancelled };
  const call = moment.state.calls.find(({ id, background }) => id === callId && background);
  if (!call) return { outcome: 'error', content: say.nothingToWithdraw(callId) };
  const { phase, plan, tool } = call;
  if (phase.name === 'awaiting_approval' && !call.doubt) {
    withdraw(moment, call, 'model');
    return { outcome: 'ok', content: say.withdrawn(tool) };
  }
  const isBetweenApprovals = call.attempts === 0 && ['awaiting_approval', 'checking', 'queued'].includes(phase.name);
  const canStop = isWaiting(call) ? plan.canCancel || plan.effect === 'read' : phase.name === 'delegated';
  if (!canStop && !isBetweenApprovals) return { outcome: 'error', content: say.cannotWithdraw(tool) };
  call.stopped ??= { resetRuledOut: false };
  settleApproval(moment, call, 'withdrawn', { reason: 'The agent withdrew the request.' });
  return { outcome: 'ok', content: say.beingStopped(tool) };
}
