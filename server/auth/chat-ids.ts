// A front end makes its chat's id up, so each user has their own. An edit forks the conversation, and the chat's id then
// leads to the fork. Forks are numbered, so that any server can find the latest with nothing stored.
import type { ConversationOwner } from '../../client/listing.ts';
import type { User } from '../../contract/user.ts';
import { type Caller, userScopedId } from '../http/route.ts';

const BRANCH = /^([0-9a-f]{32}-edit-)([1-9]\d{0,8})$/;

export const firstConversationId = (user: User, chatId: string): string => userScopedId(user, 'chat', chatId);

/** What the ids of a chat's forks begin with, and which of them this is. The first conversation is number 0. */
function branchOf(user: User, id: string): { prefix: string; number: number } {
  const [, prefix = `${userScopedId(user, 'edits', id)}-edit-`, number = 0] = BRANCH.exec(id) ?? [];
  return { prefix, number: Number(number) };
}

export function nextBranchId(user: User, id: string): string {
  const { prefix, number } = branchOf(user, id);
  return `${prefix}${number + 1}`;
}

/** The last of the forks that follow `id` without a gap. Its steps double, so many edits cost few requests. */
async function lastBranchAfter({ client, user }: Caller, id: string): Promise<ConversationOwner | undefined> {
  let { prefix, number } = branchOf(user, id);
  let last: ConversationOwner | undefined;
  for (let step = 1; step > 0; ) {
    const found = await client.conversations.owner(`${prefix}${number + step}`);
    if (found) [last, number, step] = [found, number + step, step * 2];
    else step = step > 1 ? 1 : 0;
  }
  return last;
}

/** The conversation that has taken the place of the one with this id, or else that one. Check whose it is. */
export async function latestBranch(caller: Caller, id: string): Promise<ConversationOwner | undefined> {
  const { conversations } = caller.client;
  const [first, last] = await Promise.all([conversations.owner(id), lastBranchAfter(caller, id)]);
  const found = last ?? first;
  if (found && found.status !== 'closed') return found;
  // Retention deletes the earlier branches, and only a search can cross that gap. A search lags, so it comes second.
  const { prefix, number } = branchOf(caller.user, found?.id ?? id);
  let highest = number;
  for await (const one of conversations.idsStartingWith(prefix)) {
    highest = Math.max(highest, branchOf(caller.user, one).number);
  }
  if (highest === number) return found;
  const listed = `${prefix}${highest}`;
  return (await lastBranchAfter(caller, listed)) ?? (await conversations.owner(listed)) ?? found;
}
