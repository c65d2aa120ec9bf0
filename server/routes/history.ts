import type { z } from 'zod';
import type { Conversation } from '../../client/conversation.ts';
import type { ConversationEvent, DurableEvent } from '../../client/events/events.ts';
import { questionOf } from '../../contract/waiting.ts';
import { unavailable } from '../http/problem.ts';
import type { message } from '../http/schemas.ts';

type Message = z.infer<typeof message>;

const PAGE_CHARACTERS = 1_000_000;
const READ_TIMEOUT_MS = 20_000;

function messageOf(event: DurableEvent): Message | undefined {
  const { turnId = '', at } = event;
  if (event.type === 'message')
    return { role: 'user', turnId, text: event.text, ...(event.attachments && { attachments: event.attachments }), at };
  if (event.type === 'staff_message') return { role: 'staff', turnId, text: event.text, at };
  if (event.type === 'call_waiting' && event.call.kind === 'question')
    return { role: 'assistant', turnId, text: questionOf(event.call).question, callId: event.callId, at };
  if (event.type === 'call_finished' && event.isAnswer)
    return { role: 'user', turnId, text: event.result, callId: event.callId, at };
  if (event.type === 'reply' && event.text !== '')
    return { role: 'assistant', turnId, text: event.text, ...(event.citations && { citations: event.citations }), at };
  if (event.type !== 'turn_finished' || event.result.reason !== 'guard') return undefined;
  return { role: 'assistant', turnId, text: event.result.text, guarded: 'blocked', at };
}

/** Guards see messages in order, before the model does. Those of an interrupted turn wait for the next one. */
const followsGuards = (event: ConversationEvent): boolean =>
  event.type === 'message_guarded' ||
  event.type === 'reply' ||
  (event.type === 'turn_finished' && event.result.status !== 'interrupted');

const isDurable = (event: ConversationEvent): event is DurableEvent => event.cursor !== undefined;

/** A page of messages as the guards left them. A verdict can lie past the page's end, so it reads on until it has all. */
export async function readMessages(
  chat: Pick<Conversation, 'events'>,
  { limit, ...range }: { limit: number; after?: number; until: number },
): Promise<{ messages: Message[]; nextCursor?: string }> {
  const messages: Message[] = [];
  const unjudged: Message[] = [];
  const steering: Message[] = [];
  const signal = AbortSignal.timeout(READ_TIMEOUT_MS);
  let [characters, cursor] = [0, 0];
  let nextCursor: string | undefined;
  try {
    for await (const event of chat.events({ ...range, signal })) {
      const isIts = ({ turnId }: Message) => turnId === event.turnId;
      // A steering message is judged ahead of those that were queued before it.
      if (event.type === 'joined' && unjudged.some(isIts))
        steering.push(...unjudged.splice(unjudged.findIndex(isIts), 1));
      if (followsGuards(event)) {
        const judged = steering.find(isIts) ?? unjudged.splice(0, unjudged.findIndex(isIts) + 1).at(-1);
        if (event.type !== 'message_guarded') steering.length = 0;
        if (judged && event.type === 'message_guarded') {
          Object.assign(judged, { text: event.text ?? '', guarded: event.text === undefined ? 'blocked' : 'replaced' });
        }
      }
      const found = isDurable(event) && messageOf(event);
      if (found && (messages.length >= limit || characters > PAGE_CHARACTERS)) nextCursor = String(cursor);
      if (nextCursor && ![...unjudged, ...steering].some((one) => messages.includes(one))) break;
      if (found && event.type === 'message') unjudged.push(found);
      if (!found || nextCursor) continue;
      messages.push(found);
      [characters, cursor] = [characters + found.text.length, event.cursor ?? cursor];
    }
  } catch (error) {
    throw signal.aborted ? unavailable(error) : error;
  }
  return { messages, nextCursor };
}
