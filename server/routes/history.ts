import type { z } from 'zod';
import type { Conversation } from '../../client/conversation.ts';
import type { ConversationEvent, DurableEvent } from '../../client/events/events.ts';
import { unavailable } from '../http/problem.ts';
import type { message } from '../http/schemas.ts';

type Message = z.infer<typeof message>;

const PAGE_CHARACTERS = 1_000_000;
const READ_TIMEOUT_MS = 20_000;

function messageOf(event: DurableEvent): Message | undefined {
  const { turnId = '', at } = event;
  if (event.type === 'message') return { role: 'user', turnId, text: event.text, at };
  if (event.type === 'staff_message') return { role: 'staff', turnId, text: event.text, at };
  if (event.type === 'reply' && event.text !== '') return { role: 'assistant', turnId, text: event.text, at };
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
  const signal = AbortSignal.timeout(READ_TIMEOUT_MS);
  let [characters, cursor] = [0, 0];
  let nextCursor: string | undefined;
  try {
    for await (const event of chat.events({ ...range, signal })) {
      if (followsGuards(event)) {
        const judged = unjudged.splice(0, unjudged.findIndex(({ turnId }) => turnId === event.turnId) + 1).at(-1);
        if (judged && event.type === 'message_guarded') {
          Object.assign(judged, { text: event.text ?? '', guarded: event.text === undefined ? 'blocked' : 'replaced' });
        }
      }
      const found = isDurable(event) && messageOf(event);
      if (found && (messages.length >= limit || characters > PAGE_CHARACTERS)) nextCursor = String(cursor);
      if (nextCursor && !unjudged.some((one) => messages.includes(one))) break;
      if (found && found.role === 'user') unjudged.push(found);
      if (!found || nextCursor) continue;
      messages.push(found);
      [characters, cursor] = [characters + found.text.length, event.cursor ?? cursor];
    }
  } catch (error) {
    throw signal.aborted ? unavailable(error) : error;
  }
  return { messages, nextCursor };
}
