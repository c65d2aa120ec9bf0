// Edit and regenerate: the chat goes on in a fork that ends before the message.
import type { Conversation } from '../../client/conversation.ts';
import { type ConversationState, identityOf } from '../../contract/conversations.ts';
import { nextBranchId } from '../auth/chat-ids.ts';
import { Problem } from '../http/problem.ts';
import type { Caller } from '../http/route.ts';
import { type Chat, hasId } from './messages.ts';

export interface Original {
  turnId: string;
  text: string;
  files: number;
  /** The approvals that were asked for since. */
  laterApprovals: Set<string>;
}

/** The message that the page knows by this id, unless it never arrived. */
export async function findOriginal({ client, user, context }: Caller, chat: Chat, messageId: string) {
  const conversation = client.conversations.get(chat.id);
  const range = { until: (await conversation.state()).cursor, signal: context.req.raw.signal };
  let original: Original | undefined;
  for await (const event of conversation.events(range)) {
    if (event.type === 'message' && hasId(user, event, messageId)) original = { ...event, laterApprovals: new Set() };
    if (event.type === 'approval_requested') original?.laterApprovals.add(event.approval.id);
  }
  return original;
}

/** Only one version of a request may run. But closing would also end what the user has not taken back. */
async function retire({ user }: Caller, source: Conversation, state: ConversationState, { laterApprovals }: Original) {
  const dropped = state.approvals.filter(({ id }) => laterApprovals.has(id));
  const hasJob = state.waitingCalls.some(({ kind }) => kind === 'job');
  if (dropped.length === state.approvals.length && !hasJob && state.scheduled.length === 0) return source.close();
  await source.interrupt();
  for (const { id, background } of dropped) if (background) await source.withdraw(id, { operator: identityOf(user) });
}

export async function forkBefore(caller: Caller, chat: Chat, original: Original): Promise<Chat> {
  const { client, user } = caller;
  const source = client.conversations.get(chat.id);
  const state = await source.state();
  if (state.handOff) {
    throw new Problem(409, 'busy', 'Staff have this conversation, so it cannot be edited now. Send a new message.');
  }
  // First, so that the fork's model is told how the source's calls have ended.
  await retire(caller, source, state, original);
  const { id } = await source.fork({ before: original.turnId, user, id: nextBranchId(user, chat.id) });
  return { id, agent: chat.agent };
}
