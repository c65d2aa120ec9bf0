import { hasNewerBlocks } from '../../contract/content.ts';
import type { IncomingMessage } from '../../contract/conversations.ts';
import { readMessage } from '../../contract/signal-input.ts';
import { cut, SIZES } from '../../contract/sizes.ts';
import type { Ending, MessageRefusal, TurnResult } from '../../contract/turns.ts';
import type { Call } from './call.ts';
import { capReached } from './caps.ts';
import { noteMessage } from './hand-off.ts';
import { close, interrupt } from './interrupts.ts';
import { record } from './log.ts';
import { noticeSubject, post } from './outbox.ts';
import { beginNextTurn, enqueueTurn } from './queue.ts';
import { endCounting } from './repeats.ts';
import { type Moment, remember, type State, type Turn } from './state.ts';
import { makeWay, releaseHeld } from './steering.ts';
import { noteRemark } from './user-remarks.ts';

const NOTICE_CHARACTERS = 20_000;

function refusalOf(state: State, { whenBusy, context = '' }: IncomingMessage): MessageRefusal | undefined {
  if (context.length > SIZES.newsCharacters) return 'invalid_argument';
  if (state.closing || (state.oneQuestion && state.turnCount > 0)) return 'closed';
  if (whenBusy === 'refuse' && state.turn) return 'busy';
  return state.queue.length >= SIZES.queuedMessages ? 'queue_full' : undefined;
}

function acceptMessage(moment: Moment, message: IncomingMessage): void {
  const { state } = moment;
  const { messageId: turnId, content, context, whenBusy, sealedToken, traceparent } = message;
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
  record(moment, { type: 'message_accepted', turnId, content, ...(context && { context }) });
  const messageAt = state.log.length - 1;
  noteRemark(moment, message);
  noteMessage(moment, 'user', turnId);
  const steers = whenBusy === 'steer' && !state.handOff;
  if (steers) makeWay(moment);
  enqueueTurn(moment, { id: turnId, traceparent, messageAt, ...(steers && { manner: 'steers' }) });
}

/** Release 1 queued a steering message, and ignored a context. */
function asThisRunKnows({ patched }: Moment, message: IncomingMessage): IncomingMessage {
  const { whenBusy, context } = message;
  if ((whenBusy !== 'steer' && context === undefined) || patched('waiting-and-waking')) return message;
  return { ...message, context: undefined, whenBusy: whenBusy === 'steer' ? undefined : whenBusy };
}

export function receiveMessage(moment: Moment, payload: unknown): void {
  const read = readMessage(payload, `signal-${moment.state.log.length}`);
  const { messageId = '', content } = 'value' in read ? read.value : read.given;
  if ('value' in read && (!hasNewerBlocks(content) || moment.patched('more-message-blocks')))
    acceptMessage(moment, asThisRunKnows(moment, read.value));
  else record(moment, { type: 'message_refused', turnId: messageId, reason: 'invalid_argument' });
}

export const foregroundCalls = (state: State): Call[] => state.calls.filter((call) => !call.background);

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
  const { id: turnId, text, usage, signInRequired, joined, cause } = turn;
  const unknownWrites = state.unknownWrites.filter((write) => write.turnId === turnId);
  const result: TurnResult = { turnId, ...ending, text, usage, unknownWrites, signInRequired };
  const { status, reason } = ending;
  record(moment, { type: 'turn_finished', turnId, result, ...(joined && { joined }) });
  if (cause && status !== 'handed_off' && status !== 'interrupted') {
    const answer = { turnId, status, reason, text: cut(text, NOTICE_CHARACTERS) };
    post(moment, { type: 'answer', ...noticeSubject(state), cause, ...answer });
  }
  if (status === 'answered') releaseHeld(moment);
  state.turn = undefined;
  state.activeAt = moment.now;
  if (state.oneQuestion) {
    state.result ??= result;
    close(moment, 'finished');
  }
  beginNextTurn(moment);
  return result;
}
