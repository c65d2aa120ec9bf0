import { hasNewerBlocks } from '../../contract/content.ts';
import type { IncomingMessage } from '../../contract/conversations.ts';
import type { CloseReason } from '../../contract/log.ts';
import { readMessage } from '../../contract/signal-input.ts';
import { SIZES } from '../../contract/sizes.ts';
import type { Ending, MessageRefusal, TurnResult } from '../../contract/turns.ts';
import { NO_USAGE } from '../../contract/usage.ts';
import { settleApproval } from './approvals.ts';
import type { Call } from './call.ts';
import { capReached } from './caps.ts';
import { record } from './log.ts';
import { endCounting } from './repeats.ts';
import { type Moment, noSpend, type QueuedTurn, remember, type State, type Turn } from './state.ts';

/** Begins the id of a turn that reports a background call, and that the user did not ask for. */
export const REPORT_PREFIX = 'report:';

export const noSetbacks = (): Turn['setbacks'] => ({ dropped: 0, cutOffs: 0, compactions: 0 });

/** A turn begins in the same instant as its predecessor ends, so an interrupt never falls between two. */
function beginNextTurn(moment: Moment): void {
  const { state } = moment;
  const next = state.turn ? undefined : state.queue.shift();
  if (!next) return;
  // Release 1's queue does not say where its messages are.
  const from = next.messageAt ?? (next.id.startsWith(REPORT_PREFIX) ? undefined : 0);
  if (from !== undefined) {
    state.denials = [];
    remember(state.unguarded, { turnId: next.id, from }, SIZES.rememberedMessageIds);
  }
  state.turn = {
    ...next,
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

export function enqueueTurn(moment: Moment, turn: QueuedTurn): void {
  moment.state.queue.push(moment.state.closing ? { ...turn, interrupted: 'closed' } : turn);
  beginNextTurn(moment);
}

function refusalOf(state: State, { whenBusy }: IncomingMessage): MessageRefusal | undefined {
  if (state.closing || (state.oneQuestion && state.turnCount > 0)) return 'closed';
  if (whenBusy === 'refuse' && state.turn) return 'busy';
  return state.queue.length >= SIZES.queuedMessages ? 'queue_full' : undefined;
}

function acceptMessage(moment: Moment, message: IncomingMessage): void {
  const { state } = moment;
  const { messageId: turnId, content, whenBusy, sealedToken, traceparent } = message;
  if (state.messageIds.includes(turnId)) return;
  const reason = refusalOf(state, message);
  if (reason) {
    record(moment, { type: 'message_refused', turnId, reason });
    return;
  }
  if (whenBusy === 'interrupt') {
    for (const queued of state.queue) queued.interrupted ??= 'interrupted';
    interrupt(moment);
  }
  state.sealedToken = sealedToken ?? state.sealedToken;
  remember(state.messageIds, turnId, SIZES.rememberedMessageIds);
  record(moment, { type: 'message_accepted', turnId, content });
  enqueueTurn(moment, { id: turnId, traceparent, messageAt: state.log.length - 1 });
}

export function receiveMessage(moment: Moment, payload: unknown): void {
  const read = readMessage(payload, `signal-${moment.state.log.length}`);
  const { messageId = '', content } = 'value' in read ? read.value : read.given;
  if ('value' in read && (!hasNewerBlocks(content) || moment.patched('more-message-blocks')))
    acceptMessage(moment, read.value);
  else record(moment, { type: 'message_refused', turnId: messageId, reason: 'invalid_argument' });
}

function stopCalls(moment: Moment, calls: Call[]): void {
  for (const call of calls) {
    call.stopped ??= { resetRuledOut: false };
    const reason = moment.state.closing ? 'The conversation was closed.' : 'The turn was interrupted.';
    settleApproval(moment, call, 'withdrawn', { reason });
  }
}

export const foregroundCalls = (state: State): Call[] => state.calls.filter((call) => !call.background);

/** Stops the turn under way. Queued messages and background approvals are left alone. */
export function interrupt(moment: Moment): void {
  const { state } = moment;
  if (state.turn) state.turn.interrupted ??= 'interrupted';
  stopCalls(moment, foregroundCalls(state));
}

export function close(moment: Moment, reason: CloseReason): void {
  const { state } = moment;
  if (!state.closing) record(moment, { type: 'closed', reason });
  if (!state.closing || reason === 'cancelled') state.closing = reason;
  for (const turn of [state.turn, ...state.queue]) if (turn) turn.interrupted ??= 'closed';
  stopCalls(moment, state.calls);
}

/** After each step of its own the turn ends, or goes on to wait for its calls, if it has any. */
export function continueTurn(turn: Turn, ending: Ending | undefined): void {
  turn.phase = ending ? { name: 'ended', ending } : { name: 'calling' };
}

export function endRound(state: State, turn: Turn): void {
  endCounting(turn);
  turn.cap ??= capReached(state, turn, ['tokens', 'dollars']);
  turn.phase = { name: 'asking' };
}

export function finishTurn(moment: Moment, turn: Turn, ending: Ending): TurnResult {
  const { state } = moment;
  const { id: turnId, text, usage, signInRequired } = turn;
  const unknownWrites = state.unknownWrites.filter((write) => write.turnId === turnId);
  const result: TurnResult = { turnId, ...ending, text, usage, unknownWrites, signInRequired };
  record(moment, { type: 'turn_finished', turnId, result });
  state.turn = undefined;
  state.activeAt = moment.now;
  if (state.oneQuestion) {
    state.result ??= result;
    close(moment, 'finished');
  }
  beginNextTurn(moment);
  return result;
}
