import { z } from 'zod';
import type { ConversationOwner } from '../../client/listing.ts';
import { conversationOf } from '../../contract/names.ts';
import { findConversation, isOwn, offeredAgent, tokenToForward } from '../auth/ownership.ts';
import { invalid, notFound } from '../http/problem.ts';
import { type Caller, parse, route, userScopedId } from '../http/route.ts';
import { note } from '../http/schemas.ts';
import { forFrontEnd } from '../streaming/front-end-view.ts';
import { frame } from '../streaming/streams.ts';
import { type Chunk, UiMessage } from '../streaming/ui-message-stream.ts';
import { decide, refusalOf } from './deciding.ts';

const uiMessage = z.object({
  id: z.string().optional(),
  role: z.string(),
  parts: z.array(z.looseObject({ type: z.string() })),
});
const textPart = z.object({ text: z.string() });
const respondedPart = z.object({ approval: z.object({ id: z.string(), approved: z.boolean(), reason: note }) });
const chunk = z.looseObject({ type: z.string() }).describe("A chunk of the AI SDK's UI message stream.");

const MAX_RESPONSES = 100;

type Message = z.infer<typeof uiMessage>;

interface TurnToStream {
  conversation: Pick<ConversationOwner, 'id' | 'agent'>;
  turnId: string;
  /** The approvals that this request answered. The page already has the message up to where they were asked. */
  answered?: string[];
}

/** `useChat` makes its ids up in the browser, so each user has their own. A conversation's real id works too. */
async function findChat(caller: Caller, id: string): Promise<ConversationOwner | undefined> {
  const found = await Promise.all(
    [id, userScopedId(caller.user, 'chat', id)].map((one) => findConversation(caller, one)),
  );
  return found.find((one) => one && isOwn(caller, one));
}

async function waitsForUser({ client, user }: Caller, conversationId: string, ids: string[]): Promise<boolean> {
  const { approvals } = await client.conversations.get(conversationId).state();
  return approvals.some(({ id, votes }) => ids.includes(id) && !votes.some(({ approver }) => approver.id === user.id));
}

/** The server keeps nothing between requests: to go on with a message, it reads the turn again and skips ahead. */
async function* chunksOf(caller: Caller, reading: TurnToStream, signal: AbortSignal): AsyncGenerator<Chunk> {
  const { conversation, turnId, answered } = reading;
  const events = caller.client.conversations.get(conversation.id).turn(turnId).events({ signal });
  const message = new UiMessage();
  const ahead = new Set(answered);
  let skipping = answered !== undefined;
  const messageMetadata = { conversationId: conversation.id, turnId };
  yield { type: 'start', messageId: skipping ? undefined : turnId, messageMetadata };
  for await (const event of forFrontEnd(caller, conversation.agent, events)) {
    if (event.type === 'approval_requested') ahead.delete(event.approval.id);
    if (ahead.size === 0 && ['text', 'thinking', 'reply', 'turn_finished'].includes(event.type)) skipping = false;
    const chunks = [...message.take(event)];
    if (!skipping) yield* chunks;
    const questions = message.takeQuestions();
    if (questions.length === 0) continue;
    if (skipping) skipping = ahead.size > 0;
    else if (await waitsForUser(caller, conversation.id, questions)) return yield* message.finish('tool-calls');
  }
}

function stream(caller: Caller, reading: TurnToStream): Response {
  const response = caller.streams.open(caller.context.req.raw, caller.user, async function* (signal) {
    for await (const one of chunksOf(caller, reading, signal)) yield frame(one);
    yield 'data: [DONE]\n\n';
  });
  response.headers.set('x-vercel-ai-ui-message-stream', 'v1');
  return response;
}

async function sendText(caller: Caller, chat: { id: string; agent?: string }, message: Message): Promise<TurnToStream> {
  const { client, user } = caller;
  const parts = message.parts.filter(({ type }) => type === 'text');
  if (message.parts.some(({ type }) => type === 'file')) throw invalid('Files cannot be sent here. Send text only.');
  const text = parts.map((part) => parse(textPart, part, 'A text part').text).join('\n\n');
  if (text.trim() === '') throw invalid('The message is empty. Send some text.');
  let conversation: TurnToStream['conversation'] | undefined = await findChat(caller, chat.id);
  if (!conversation) {
    conversation = { id: userScopedId(user, 'chat', chat.id), agent: offeredAgent(caller, chat.agent) };
    await client.conversations.start({ ...conversation, user });
  }
  const messageId = message.id ? userScopedId(user, message.id, text) : undefined;
  const turn = await client.conversations.get(conversation.id).send(text, { messageId, token: tokenToForward(caller) });
  return { conversation, turnId: turn.id };
}

async function sendDecisions(caller: Caller, chatId: string, message: Message): Promise<TurnToStream> {
  const responses = message.parts
    .filter(({ state }) => state === 'approval-responded')
    .map((part) => parse(respondedPart, part, 'An approval response').approval);
  if (responses.length === 0 || responses.length > MAX_RESPONSES) {
    throw invalid(`The last message must be the user's, or hold 1 to ${MAX_RESPONSES} approval responses.`);
  }
  const report = (id: string, error: unknown) => caller.refusedDecisions.report(caller.user, id, error);
  const conversation = await findChat(caller, chatId);
  const foreign = responses.find(({ id }) => !conversation || conversationOf(id) !== conversation.id);
  if (!conversation || foreign) {
    const problem = notFound('approval', "It is not of the caller's chat.");
    await report(foreign?.id ?? '', problem);
    throw problem;
  }
  let turnId = '';
  for (const { id, approved, reason } of responses) {
    const { approval, result } = await decide(caller, id, {
      verdict: approved ? 'approve' : 'deny',
      reason: reason ?? undefined,
    }).catch((error: unknown) => report(id, error).then(() => Promise.reject(error)));
    // If it has expired or was settled elsewhere, the stream shows what became of the call.
    const refusal = refusalOf(result);
    if (refusal) await report(id, refusal);
    turnId = approval.turnId;
  }
  return { conversation, turnId, answered: responses.map(({ id }) => id) };
}

export const chatRoutes = [
  route({
    method: 'post',
    path: '/v1/chat',
    name: 'chat',
    summary: "For the AI SDK's useChat: send the last user text or approval responses, and stream the answer",
    body: z.object({
      id: z.string().trim().min(1).describe("The chat's id, or a conversation's."),
      agent: z.string().optional().describe('Needed to start a chat when the server offers several.'),
      messages: z.array(z.unknown()).min(1).describe('UI messages. Only the last is read.'),
    }),
    responses: { 200: { stream: chunk } },
    async handle(caller, { body }) {
      const last = parse(uiMessage, body.messages.at(-1), 'The last message');
      caller.streams.checkRoom(caller.user);
      const reading = last.role === 'user' ? sendText(caller, body, last) : sendDecisions(caller, body.id, last);
      return stream(caller, await reading);
    },
  }),
  route({
    method: 'get',
    path: '/v1/chat/:id/stream',
    name: 'resumeChat',
    summary: "For the AI SDK's useChat: the turn under way, from its start",
    responses: { 200: { stream: chunk }, 204: null },
    async handle(caller, { id }) {
      // A page asks this on every load, also for a chat that it has not begun.
      const conversation = await findChat(caller, id);
      const isOpen = conversation && conversation.status !== 'closed';
      const turnId = isOpen && (await caller.client.conversations.get(conversation.id).state()).turnId;
      return conversation && turnId ? stream(caller, { conversation, turnId }) : caller.context.body(null, 204);
    },
  }),
];
