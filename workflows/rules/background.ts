import type { Deferral } from '../../contract/log.ts';
import { say } from '../../contract/sentences.ts';
import { jsonBytes, SIZES } from '../../contract/sizes.ts';
import { type Call, ofCall } from './call.ts';
import { record } from './log.ts';
import { stopLaterWrites } from './order.ts';
import type { Moment, State } from './state.ts';

/** A conversation that ends with its answer has no later turn in which to report a call. */
export const hasBackground = ({ oneQuestion, closing }: State): boolean => !oneQuestion && !closing;

/** Calls in the background pile up from turn to turn, and all cross continue-as-new. Past the limit a call holds its turn. */
export const fitsInBackground = (state: State): boolean =>
  hasBackground(state) && jsonBytes(state.calls.filter(({ background }) => background)) <= SIZES.heldCallBytes;

export const alreadyAsked = ({ tool, deferred }: Call): string =>
  deferred === 'goes_on' ? say.alreadyGoesOn(tool) : say.alreadyWaiting(tool);

/** Answers the call for now, so that the turn goes on without it. */
export function defer(moment: Moment, call: Call, why?: Deferral): void {
  if (call.background) return;
  stopLaterWrites(moment.state, call, why === 'goes_on' ? 'completion' : 'approval');
  Object.assign(call, { background: true, deferred: why });
  if (why === 'goes_on') call.runningSince = undefined;
  record(moment, { type: 'call_deferred', ...ofCall(call), ...(why && { why }) });
  const content = alreadyAsked(call);
  for (const id of call.duplicateCallIds.splice(0)) {
    record(moment, { type: 'call_finished', ...ofCall({ ...call, id }), outcome: 'not_run', attempts: 0, content });
  }
}
