// A steering message reaches the model within the turn under way, and no approval releases a call until it is answered.
import { say } from '../../contract/sentences.ts';
import { defer, fitsInBackground } from './background.ts';
import { refuse } from './call.ts';
import { capReached, charge } from './caps.ts';
import { releaseApproved } from './decisions.ts';
import { stopCalls } from './interrupts.ts';
import { record } from './log.ts';
import { takeUserMessage } from './queue.ts';
import { isSteered, type Moment, type State, type Turn } from './state.ts';
import { isWaiting } from './waits.ts';

/** Moves out of the turn's way whatever could keep the model from a steering message for long. */
export function makeWay(moment: Moment): void {
  for (const call of moment.state.calls) {
    const { phase, plan } = call;
    if (call.stopped) continue;
    if (plan.effect === 'read' && !call.background && phase.name !== 'running' && !fitsInBackground(moment.state)) {
      // Nothing else bounds the reads that pile up there.
      stopCalls(moment, [call]);
    } else if (isWaiting(call) && plan.waitsFor === 'question' && !call.background) {
      refuse(call, 'not_run', say.questionPassedOver);
    } else if (isWaiting(call)) {
      defer(moment, call, 'goes_on');
    } else if (phase.name === 'awaiting_approval') {
      call.held = phase.approval.background = true;
      defer(moment, call, 'steered');
    } else if (phase.name === 'delegated' && phase.childId) {
      // The sub-agent may be waiting for people, and this conversation cannot tell.
      call.held = call.hearsUser = true;
      defer(moment, call, 'goes_on');
    } else if (call.background) {
      call.held = true;
    }
  }
}

/** A message that cannot join stays in the queue, and gets a turn of its own. */
export function mayJoin(state: State, turn: Turn): boolean {
  const { phase, interrupted, cap, handsOff, serverCallOpen, manner } = turn;
  // In its last request the model has no tools, so it could not withdraw anything.
  const isEnding = interrupted || cap || handsOff || state.handOff || manner === 'staff';
  if (!isSteered(state) || isEnding || serverCallOpen) return false;
  return phase.name !== 'ended' || (phase.ending.status === 'answered' && !capReached(state, turn));
}

export function joinTurn(moment: Moment, turn: Turn): void {
  const { state } = moment;
  const joining = state.queue.filter(({ manner, interrupted }) => manner === 'steers' && !interrupted);
  state.queue = state.queue.filter((queued) => !joining.includes(queued));
  for (const { id, messageAt = 0 } of joining) {
    takeUserMessage(moment, id, messageAt);
    turn.joined = [...(turn.joined ?? []), id];
    record(moment, { type: 'joined', turnId: id, into: turn.id });
  }
  if (!state.policy?.guards?.includes('message')) state.unguarded = [];
  // An answer that came too soon counts as a round, so that steering cannot keep a turn going for ever.
  if (turn.phase.name === 'ended') charge(state, turn, undefined, { rounds: 1 });
  Object.assign(turn, { text: '', cause: undefined, phase: { name: 'asking' } });
}

/** Call this when the model has answered. A turn that ends in any other way leaves the calls held, until they expire. */
export function releaseHeld(moment: Moment): void {
  const { calls, queue } = moment.state;
  // A steering message that has since been interrupted is no less unread.
  if (queue.some(({ manner }) => manner === 'steers') || !calls.some(({ held }) => held)) return;
  for (const call of calls) call.held = undefined;
  releaseApproved(moment);
}
