import type { Opened } from '../../contract/activities.ts';
import type { SegmentRef } from '../../contract/log.ts';
import { hasDeepField, readSealedToken, unlessTooDeep, withoutDeepFields } from '../../contract/signal-input.ts';
import { admitHistory } from './beginning.ts';
import { beginDeliveries } from './delivery.ts';
import { close } from './interrupts.ts';
import { record, tailStart } from './log.ts';
import type { Moment, State, Turn } from './state.ts';
import { receiveMessage } from './turns.ts';

/** Every signal passes here first. Release 1 dropped a payload whole, and only past a greater depth. */
export const withinDepth = ({ patched }: Moment, payload: unknown): unknown =>
  hasDeepField(payload) && patched('depth-limit') ? withoutDeepFields(payload) : unlessTooDeep(payload);

/** `previous` is the run that really continued as this one. */
export function beginRun(moment: Moment, { id, previous }: { id: string; previous?: string }, question: unknown): void {
  const { state } = moment;
  // A reset to the task that continued as new came after that run's last check. Keeping its id makes this run notice.
  const hidesReset = previous !== undefined && previous !== state.run.id && moment.patched('reset-across-runs');
  state.run = { ...(hidesReset ? state.run : { id, since: moment.now }), firstSeq: state.log.length };
  if (state.delivery && previous && state.delivery.knownRun === previous) state.delivery.knownRun = id;
  if (question) receiveMessage(moment, question);
  if (state.oneQuestion && state.turnCount === 0) close(moment, 'finished');
}

export function takePolicy(moment: Moment, turn: Turn | undefined, opened: Opened): void {
  const { state } = moment;
  state.problem = 'reason' in opened ? opened : undefined;
  if ('reason' in opened) return;
  state.policy = opened.policy;
  admitHistory(state, turn, opened.untrusted);
  if (opened.policy.record) beginDeliveries(moment);
  else state.delivery = undefined;
  if (turn && !opened.policy.guards?.includes('message')) state.unguarded = [];
  if (turn) turn.traceparent ??= opened.traceparent;
  if (turn && opened.context) record(moment, { type: 'context', turnId: turn.id, text: opened.context });
  if (!opened.setup) return;
  state.needsSetup = false;
  record(moment, { type: 'setup', setup: opened.setup });
}

export function requestRefresh({ state }: Moment): void {
  state.needsSetup = true;
}

export function receiveToken({ state }: Moment, token: unknown): void {
  state.sealedToken = readSealedToken(token);
}

/** Drops the entries before `to`, which the segments now hold. */
export function takeSegments(state: State, sealed: SegmentRef[], to: number): void {
  state.log = { ...state.log, sealed, tail: state.log.tail.slice(to - tailStart(state)) };
  state.hasSegments ||= sealed.length > 0;
}
