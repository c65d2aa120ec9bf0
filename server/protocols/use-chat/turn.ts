// One turn as one assistant message.
import { tag } from '../../../contract/tags.ts';
import type { Caller } from '../../http/route.ts';
import { type FrontEndEvent, forFrontEnd } from '../../streaming/front-end-view.ts';
import { followUntilRest, readPast, stateInStream } from '../following.ts';
import type { Chat } from '../messages.ts';
import { asksIn, awaitsUser, countOf, type Waits, waitsOf } from '../standing.ts';
import { type Chunk, UiMessage } from './ui-message.ts';

export type Chunks = (signal: AbortSignal) => AsyncIterable<Chunk>;

export interface TurnToStream {
  chat: Chat;
  turnId: string;
  /** The approvals and calls that this request answered. The page already has the message up to where they were asked. */
  answered?: string[];
  message?: UiMessage;
  /** Events of other turns that this one tells of. */
  opening?: FrontEndEvent[];
}

/** `useChat` gives a response to the first part with its id, so an approval that is asked again needs another. */
const AGAIN = /@again-[0-9a-f]+$/;
export const approvalIdIn = (partsId: string): string => partsId.replace(AGAIN, '');

export const startOf = (chat: Chat, turnId: string): Chunk => ({
  type: 'start',
  messageId: turnId,
  messageMetadata: { conversationId: chat.id, turnId },
});

const readWaits = async (caller: Caller, chat: Chat, signal: AbortSignal): Promise<Waits> =>
  waitsOf(caller, await stateInStream(caller, chat.id, signal));

/** `useChat` sends only the last message's responses, so a confirmation that the user has typed past is repeated there. */
export function* confirmAgain(message: UiMessage, turnId: string, { approvals }: Waits, askedHere: Set<string>) {
  for (const approval of approvals.filter((one) => one.background && awaitsUser(one) && !askedHere.has(one.id))) {
    yield* message.showWaits({ approvals: [approval], waitingCalls: [] });
    yield* message.confirm(approval, `${approval.id}@again-${tag(turnId)}`);
  }
}

/** The server keeps nothing between requests: to go on with a message, it reads the turn again and skips ahead. */
export async function* turnChunks(caller: Caller, reading: TurnToStream, signal: AbortSignal): AsyncGenerator<Chunk> {
  const { chat, turnId, answered, message = new UiMessage(), opening = [] } = reading;
  const events = caller.client.conversations.get(chat.id).turn(turnId).events({ signal });
  const [ahead, askedHere] = [new Set(answered), new Set<string>()];
  let skipping = answered !== undefined;
  yield { ...startOf(chat, turnId), ...(skipping && { messageId: undefined }) };
  for (const event of opening) yield* message.take(event);
  for await (const event of forFrontEnd(caller, chat.agent, events)) {
    if (event.type === 'approval_requested') {
      ahead.delete(event.approval.id);
      askedHere.add(event.approval.id);
    }
    if (event.type === 'call_waiting' || event.type === 'call_finished') ahead.delete(event.callId);
    if (ahead.size === 0 && ['text', 'thinking', 'reply', 'turn_finished'].includes(event.type)) skipping = false;
    if (event.type === 'turn_finished' && chat.waitingFor?.includes('approval')) {
      yield* confirmAgain(message, turnId, await readWaits(caller, chat, signal), askedHere);
    }
    const chunks = [...message.take(event)];
    if (!skipping) yield* chunks;
    const questions = message.takeQuestions();
    if (questions.length === 0) continue;
    const asks = skipping ? undefined : asksIn(await readWaits(caller, chat, signal));
    skipping &&= ahead.size > 0;
    const calls = asks?.waitingCalls.filter(({ callId }) => questions.includes(callId)) ?? [];
    if (calls.length === 0 && !asks?.approvals.some(({ id }) => questions.includes(id))) continue;
    return yield* message.endToAsk(calls);
  }
}

/** Waits for a queued message's turn to begin. Gives what the turn before it asks of the user, if that comes first. */
async function asksAhead(caller: Caller, { chat, turnId }: TurnToStream, signal: AbortSignal) {
  const begins = (event: FrontEndEvent) =>
    ['turn_started', 'joined'].includes(event.type) && 'turnId' in event && event.turnId === turnId;
  if ((await stateInStream(caller, chat.id, signal)).queuedMessages === 0) return undefined;
  const past = await readPast(caller, chat);
  if (past.events.some(begins)) return undefined;
  for await (const event of followUntilRest(caller, chat, past, signal)) {
    if (event.type !== 'standing' && begins(event)) break;
    if (event.type === 'standing' && event.asks && countOf(event.asks) > 0) return event.asks;
  }
  return undefined;
}

/** A page can answer nothing while its request is open, so a request never waits behind a question. */
export async function* chunksBehindTurn(caller: Caller, reading: TurnToStream, signal: AbortSignal) {
  const asks = await asksAhead(caller, reading, signal);
  if (!asks) return yield* turnChunks(caller, reading, signal);
  const message = new UiMessage();
  yield* [startOf(reading.chat, reading.turnId), ...message.showWaits(asks)];
  yield* message.finish('other', { status: 'queued' });
}
