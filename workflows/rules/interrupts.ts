import type { CloseReason } from '../../contract/log.ts';
import { settleApproval } from './approvals.ts';
import type { Call } from './call.ts';
import { record } from './log.ts';
import { unschedule } from './news.ts';
import type { Moment } from './state.ts';

export function stopCalls(moment: Moment, calls: Call[]): void {
  for (const call of calls) {
    call.stopped ??= { resetRuledOut: false };
    const reason = moment.state.closing ? 'The conversation was closed.' : 'The turn was interrupted.';
    settleApproval(moment, call, 'withdrawn', { reason });
  }
}

/** Stops the turn under way, with the calls that steering moved out of it. The queue and the background are left alone. */
export function interrupt(moment: Moment): void {
  const { turn, calls } = moment.state;
  if (turn) turn.interrupted ??= 'interrupted';
  const isOfTurn = ({ background, held, turnId }: Call) => !background || (held && turnId === turn?.id);
  stopCalls(moment, calls.filter(isOfTurn));
}

export function close(moment: Moment, reason: CloseReason): void {
  const { state } = moment;
  if (!state.closing) record(moment, { type: 'closed', reason });
  if (!state.closing || reason === 'cancelled') state.closing = reason;
  for (const turn of [state.turn, ...state.queue]) if (turn) turn.interrupted ??= 'closed';
  stopCalls(moment, state.calls);
  for (const { id } of state.scheduled ?? []) unschedule(moment, id, 'closed');
  state.handOff = undefined;
}
