// A user's message as both protocols bring it. Its turn's id holds the id that the page gave it, so that an edit can
// find the turn, and a snapshot can name the message as the page does.
import { checkContent } from '../../client/input.ts';
import type { ConversationOwner } from '../../client/listing.ts';
import type { WhenBusy } from '../../contract/conversations.ts';
import type { User } from '../../contract/user.ts';
import { firstConversationId } from '../auth/chat-ids.ts';
import { offeredAgent } from '../auth/ownership.ts';
import { type GivenFile, withFiles } from '../http/files.ts';
import { type Caller, userScopedId } from '../http/route.ts';
import { sendAsUser } from '../routes/sending.ts';

export type Chat = Pick<ConversationOwner, 'id' | 'agent' | 'waitingFor'>;

export interface PageMessage {
  id: string;
  text: string;
  files: GivenFile[];
}

const PLAIN_ID = /^[\w-]{1,64}$/;
const PAGE_TURN = /^page\.([\w-]+)\.[0-9a-f]{12}$/;
/** With a turn's id, this names a message that the page did not send itself. */
const LOADED = 'user:';

/** A turn's id reaches logs and operators, so only a plain id is kept as it is. */
const keyOf = (user: User, id: string): string => (PLAIN_ID.test(id) ? id : userScopedId(user, id));

/** The same message sent again is the same turn. */
export function turnIdOf(user: User, { id, text, files }: PageMessage): string {
  const content = userScopedId(user, text, ...files.map(({ data }) => data));
  return `page.${keyOf(user, id)}.${content.slice(0, 12)}`;
}

export const messageIdOf = (turnId: string): string => PAGE_TURN.exec(turnId)?.[1] ?? `${LOADED}${turnId}`;

export const wasLoaded = (messageId: string): boolean => messageId.startsWith(LOADED);

/** Whether the logged message is the one that the page knows by this id, whatever it now says. */
export const hasId = (user: User, { turnId, text }: { turnId: string; text: string }, id: string): boolean =>
  messageIdOf(turnId) === keyOf(user, id) ||
  id === `${LOADED}${turnId}` ||
  // As release 1 made it.
  turnId === userScopedId(user, id, text);

/** Call this before anything is started, forked or answered for the message's sake. */
export function checkMessage(caller: Caller, { text, files }: PageMessage): void {
  checkContent(withFiles(caller, text, files));
}

export async function startChat(caller: Caller, chatId: string, agent: string | undefined): Promise<Chat> {
  const chat = { id: firstConversationId(caller.user, chatId), agent: offeredAgent(caller, agent) };
  await caller.client.conversations.start({ ...chat, user: caller.user });
  return chat;
}

/** In the queue, what the user types in place of an answer would wait behind the question for days. */
const defaultWhenBusy = ({ waitingFor = [] }: Chat): WhenBusy =>
  waitingFor.some((wait) => ['approval', 'answer', 'completion'].includes(wait)) ? 'steer' : 'queue';

/** Gives the turn's id. */
export async function sendMessage(caller: Caller, chat: Chat, message: PageMessage, whenBusy = defaultWhenBusy(chat)) {
  const { text, files } = message;
  return (await sendAsUser(caller, chat, { text, files, whenBusy, messageId: turnIdOf(caller.user, message) })).id;
}
