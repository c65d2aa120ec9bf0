import type { ConversationOwner } from '../../client/listing.ts';
import { sameUser } from '../../contract/user.ts';
import { hasCode } from '../../temporal/failures.ts';
import { invalid, notFound } from '../http/problem.ts';
import type { Caller } from '../http/route.ts';
import { firstConversationId, latestBranch } from './chat-ids.ts';
import { bearerToken } from './jwt.ts';

export const findConversation = ({ client }: Caller, id: string): Promise<ConversationOwner | undefined> =>
  client.conversations.owner(id);

/** Sub-agents, and agents that the back end runs about a user, are not for that user to read or steer. */
export const isOwn = ({ user, agents }: Caller, found: ConversationOwner): boolean =>
  sameUser(found.user, user) && found.parentId === undefined && agents.has(found.agent);

const ifOwn = (caller: Caller, found?: ConversationOwner) => (found && isOwn(caller, found) ? found : undefined);

const ofChatId = async (caller: Caller, id: string) =>
  ifOwn(caller, await latestBranch(caller, firstConversationId(caller.user, id)));

/** Where a chat of `useChat` or a thread of AG-UI goes on. A conversation's own id can be the id of either. */
export async function findChat(caller: Caller, id: string): Promise<ConversationOwner | undefined> {
  const named = ifOwn(caller, await findConversation(caller, id));
  return named ? ifOwn(caller, await latestBranch(caller, named.id)) : ofChatId(caller, id);
}

/** The caller's conversation with this id, or the one in which their chat with this id goes on. */
export async function ownConversation(caller: Caller, id: string) {
  const summary = ifOwn(caller, await findConversation(caller, id)) ?? (await ofChatId(caller, id));
  if (!summary) throw notFound('conversation');
  return { summary, chat: caller.client.conversations.get(summary.id) };
}

/** The caller's conversation, if `id` is that or one of its sub-agents at any depth. */
export async function ownerAtTop(caller: Caller, id: string): Promise<ConversationOwner | undefined> {
  const found = await findConversation(caller, id);
  if (!found || !sameUser(found.user, caller.user)) return undefined;
  if (found.parentId !== undefined) return ownerAtTop(caller, found.parentId);
  return isOwn(caller, found) ? found : undefined;
}

export function offeredAgent({ agents }: Caller, name: string | undefined): string {
  const names = [...agents.keys()];
  const agent = name?.trim() ?? (names.length === 1 ? names[0] : undefined);
  if (agent !== undefined && agents.has(agent)) return agent;
  throw invalid(`agent must be one of: ${names.join(', ')}.`);
}

export const tokenToForward = ({ forwardToken, context }: Caller): string | undefined =>
  forwardToken ? bearerToken(context.req.raw) : undefined;

/** The token that came with the message may have expired while a call waited for its user. */
export async function renewToken(caller: Caller, conversationId: string): Promise<void> {
  const token = tokenToForward(caller);
  if (!token) return;
  const chat = caller.client.conversations.get(conversationId);
  await chat.setToken(token).catch((error: unknown) => hasCode(error, 'closed') || Promise.reject(error));
}
