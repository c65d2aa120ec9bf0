// Edit and regenerate: the chat goes on in a fork that ends before the message.
import type { Conversation } from '../../client/conversation.ts';
import type { ConversationEvent } from '../../client/events/events.ts';
import { type ConversationState, identityOf } from '../../contract/conversations.ts';
import { hasCode } from '../../temporal/failures.ts';
import { nextBranchId } from '../auth/chat-ids.ts';
import { Problem } from '../http/problem.ts';
import type { Caller } from '../http/route.ts';
import { type Chat, hasId } from './messages.ts';

export interface Original {
  turnId: string;
  cursor: number;
  text: string;
  files: number;
}

type MessageEvent = Extract<ConversationEvent, { type: 'message' }>;

async function findMessage({ context }: Caller, chat: Conversation, matches: (message: MessageEvent) => boolean) {
  const range = { until: (await chat.state()).cursor, signal: context.req.raw.signal };
  let found: Original | undefined;
  for await (const event of chat.events(range)) if (event.type === 'message' && matches(event)) found = event;
  return found;
}

/** The message that the page knows by this id, unless it never arrived. */
export const findOriginal = (caller: Caller, chat: Chat, messageId: string) =>
  findMessage(caller, caller.client.conversations.get(chat.id), (message) => hasId(caller.user, message, messageId));

interface OpenCall {
  callId: string;
  /** It was asked for after the message. */
  isLater: boolean;
  approvalId?: string;
  bySubAgent?: boolean;
}

async function openCalls(source: Conversation, { cursor }: Original): Promise<OpenCall[]> {
  const open = new Map<string, OpenCall>();
  const note = (callId: string, news: Partial<OpenCall>) => Object.assign(open.get(callId) ?? {}, news);
  for await (const entry of source.entries()) {
    if (entry.type === 'call_requested') open.set(entry.callId, { callId: entry.callId, isLater: entry.seq >= cursor });
    if (entry.type === 'approval_requested') note(entry.approval.callId, { approvalId: entry.approval.id });
    if (entry.type === 'attempt_started') note(entry.callId, { approvalId: undefined, bySubAgent: !!entry.subAgent });
    if (entry.type === 'call_finished') open.delete(entry.callId);
  }
  return [...open.values()];
}

async function stopSubAgents({ client }: Caller, source: Conversation, calls: OpenCall[]): Promise<void> {
  const ids = new Map<string, string>();
  for await (const record of source.audit())
    if (record.type === 'sub_agent') ids.set(record.callId, record.conversationId);
  for (const id of calls.flatMap(({ callId }) => ids.get(callId) ?? [])) {
    const stopping = client.conversations.get(id).interrupt();
    await stopping.catch((error: unknown) => hasCode(error, 'closed', 'not_found') || Promise.reject(error));
  }
}

/** Only one version of a request may run. An interrupt alone would leave what is in the background. */
async function takeBack(caller: Caller, source: Conversation, calls: OpenCall[]): Promise<void> {
  const [later, { approvals }] = [calls.filter(({ isLater }) => isLater), await source.state()];
  await source.interrupt();
  for (const { id, background } of approvals) {
    const isLater = later.some(({ approvalId }) => approvalId === id);
    if (background && isLater) await source.withdraw(id, { operator: identityOf(caller.user) });
  }
  const delegated = later.filter(({ bySubAgent }) => bySubAgent);
  if (delegated.length > 0) await stopSubAgents(caller, source, delegated);
}

/** Withdraws what that turn and later ones asked for and still wait for. The conversation can go on. */
export async function takeBackSince(caller: Caller, source: Conversation, turnId: string): Promise<void> {
  const original = await findMessage(caller, source, (message) => message.turnId === turnId);
  const calls = original ? await openCalls(source, original) : [];
  if (calls.some(({ isLater }) => isLater)) await takeBack(caller, source, calls);
}

/** Closing would also end what the user has not taken back. */
async function retire(caller: Caller, source: Conversation, state: ConversationState, original: Original) {
  const calls = await openCalls(source, original);
  const hasJob = state.waitingCalls.some(({ kind }) => kind === 'job');
  const hasOtherWork = hasJob || state.scheduled.length > 0 || calls.some(({ isLater }) => !isLater);
  return hasOtherWork ? takeBack(caller, source, calls) : source.close();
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
