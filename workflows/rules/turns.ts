import type { IncomingMessage } from '../../contract/conversations.ts';
import type { CloseReason } from '../../contract/log.ts';
import { SIZES } from '../../contract/sizes.ts';
import type { Ending, MessageRefusal, TurnResult } from '../../contract/turns.ts';
import { NO_USAGE } from '../../contract/usage.ts';
import { withdrawApproval } from './approvals.ts';
import { record } from './journal.ts';
import { type Call, noSpend, type QueuedTurn, remember, type State, type Turn } from './state.ts';

export const noSetbacks = (): Turn['setbacks'] => ({ dropped: 0, cutOffs: 0, compactions: 0 });

/** A turn begins in the same instant as its predecessor ends, so an interrupt never falls between two. */
function beginNextTurn(state: State): void {
  const next = state.turn ? undefined : state.queue.shift();
  if (!next) return;
  state.turn = {
    ...next,
    number: ++state.turnCount,
    startedAt: Date.now(),
    spend: noSpend(),
    usage: NO_USAGE,
    text: '',
    outputRepairs: 0,
    setbacks: noSetbacks(),
    written: [],
    repeats: [],
  };
  record(state, { type: 'turn_started', turnId: next.id });
}

export function enqueueTurn(state: State, turn: QueuedTurn): void {
  state.queue.push(state.closing ? { ...turn, interrupted: 'closed' } : turn);
  beginNextTurn(state);
}

function refusalOf(state: State, { whenBusy }: IncomingMessage): MessageRefusal | undefined {
  if (state.closing || (state.oneQuestion && state.turnCount > 0)) return 'closed';
  if (whenBusy === 'refuse' && state.turn) return 'busy';
  return state.queue.length >= SIZES.queuedMessages ? 'queue_full' : undefined;
}

export function acceptMessage(state: State, message: IncomingMessage): void {
  const { messageId: turnId, content, whenBusy, sealedToken, traceparent } = message;
  if (state.messageIds.includes(turnId)) return;
  const reason = refusalOf(state, message);
  if (reason) {
    record(state, { type: 'message_refused', turnId, reason });
    return;
  }
  if (whenBusy === 'interrupt') {
    for (const queued of state.queue) queued.interrupted ??= 'interrupted';
    interrupt(state);
  }
  state.sealedToken = sealedToken ?? state.sealedToken;
  remember(state.messageIds, turnId, SIZES.rememberedMessageIds);
  record(state, { type: 'message_accepted', turnId, content });
  enqueueTurn(state, { id: turnId, traceparent });
}

function stopCalls(state: State, calls: Call[]): void {
  for (const call of calls) {
    call.stopped = true;
    withdrawApproval(state, call);
  }
}

export const foregroundCalls = (state: State): Call[] => state.calls.filter((call) => !call.background);

/** Stops the turn under way. Queued messages and background approvals are left alone. */
export function interrupt(state: State): void {
  if (state.turn) state.turn.interrupted ??= 'interrupted';
  stopCalls(state, foregroundCalls(state));
}

export function close(state: State, reason: CloseReason): void {
  if (!state.closing) record(state, { type: 'closed', reason });
  if (!state.closing || reason === 'cancelled') state.closing = reason;
  for (const turn of [state.turn, ...state.queue]) if (turn) turn.interrupted ??= 'closed';
  stopCalls(state, state.calls);
}

export function finishTurn(state: State, turn: Turn, ending: Ending): TurnResult {
  const { id: turnId, text, usage, signInRequired } = turn;
  const unknownWrites = state.unknownWrites.filter((write) => write.turnId === turnId);
  const result: TurnResult = { turnId, ...ending, text, usage, unknownWrites, signInRequired };
  record(state, { type: 'turn_finished', turnId, result });
  state.turn = undefined;
  state.activeAt = Date.now();
  if (state.oneQuestion) {
    state.result ??= result;
    close(state, 'finished');
  }
  beginNextTurn(state);
  return result;
}
