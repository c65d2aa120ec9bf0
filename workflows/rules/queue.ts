// What waits to be put before the model, and how a turn begins.
import { joinUntrusted } from '../../contract/policy.ts';
import { SIZES } from '../../contract/sizes.ts';
import { NO_USAGE } from '../../contract/usage.ts';
import { record } from './log.ts';
import { type Moment, noSpend, type QueuedTurn, remember, type Turn } from './state.ts';

/** Begins the id of a turn that reports a background call, and that the user did not ask for. */
export const REPORT_PREFIX = 'report:';

/** Stands among the untrusted tools for a backend's event that holds an outsider's text. */
const UNTRUSTED_EVENT = 'tell';

export const noSetbacks = (): Turn['setbacks'] => ({ dropped: 0, cutOffs: 0, compactions: 0 });

/** Call this when the model is about to be given a message of the user's, which is in the log at `from` or later. */
export function takeUserMessage({ state }: Moment, turnId: string, from: number): void {
  state.denials = [];
  state.followUps = undefined;
  remember(state.unguarded, { turnId, from }, SIZES.rememberedMessageIds);
}

function beginTurn(moment: Moment, next: QueuedTurn): void {
  const { state } = moment;
  // Release 1's queue does not say where its messages are.
  const from = next.messageAt ?? (next.cause || next.id.startsWith(REPORT_PREFIX) ? undefined : 0);
  if (from !== undefined) takeUserMessage(moment, next.id, from);
  state.turn = {
    ...next,
    ...(state.handOff && { manner: 'staff' }),
    number: ++state.turnCount,
    startedAt: moment.now,
    phase: { name: 'opening' },
    spend: noSpend(),
    usage: NO_USAGE,
    text: '',
    outputRepairs: 0,
    setbacks: noSetbacks(),
    written: [],
    repeats: [],
  };
  record(moment, { type: 'turn_started', turnId: next.id });
}

/** A turn begins in the same instant as its predecessor ends, so an interrupt never falls between two. */
export function beginNextTurn(moment: Moment): void {
  const { state } = moment;
  while (!state.turn) {
    const next = state.queue.shift();
    if (!next) return;
    if (next.untrusted) state.untrusted = joinUntrusted(state.untrusted, [UNTRUSTED_EVENT]);
    if (next.manner !== 'quiet') beginTurn(moment, next);
    else record(moment, { type: 'joined', turnId: next.id });
    if (!state.turn) state.activeAt = moment.now;
  }
}

export function enqueueTurn(moment: Moment, turn: QueuedTurn): void {
  const { queue, closing, handOff } = moment.state;
  const isForStaff = handOff && turn.manner !== 'quiet';
  queue.push({ ...turn, ...(closing && { interrupted: 'closed' }), ...(isForStaff && { manner: 'staff' }) });
  beginNextTurn(moment);
}
