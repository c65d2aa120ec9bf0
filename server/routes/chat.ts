import { z } from 'zod';
import type { ConversationOwner } from '../../client/listing.ts';
import type { WhenBusy } from '../../contract/conversations.ts';
import { conversationOf } from '../../contract/names.ts';
import { findConversation, isOwn, offeredAgent } from '../auth/ownership.ts';
import { invalid, notFound } from '../http/problem.ts';
import { type Caller, parse, route, userScopedId } from '../http/route.ts';
import { note, whenBusy } from '../http/schemas.ts';
import { forFrontEnd } from '../streaming/front-end-view.ts';
import { frame } from '../streaming/streams.ts';
import { type Chunk, UiMessage } from '../streaming/ui-message-stream.ts';
import { answer, isForUser } from './answering.ts';
import { decide, refusalOf } from './deciding.ts';
import { sendAsUser } from './sending.ts';

const uiMessage = z.object({
  id: z.string().optional(),
  role: z.string(),
  parts: z.array(z.looseObject({ type: z.string() })),
});
const textPart = z.object({ text: z.string() });
const respondedPart = z.object({ approval: z.object({ id: z.string(), approved: z.boolean(), reason: note }) });
const outputPart = z.object({
  toolCallId: z.string(),
  output: z.unknown().optional(),
  errorText: z.string().optional(),
});
const chunk = z.looseObject({ type: z.string() }).describe("A chunk of the AI SDK's UI message stream.");

const MAX_RESPONSES = 100;

type Message = z.infer<typeof uiMessage>;

interface TurnToStream {
  conversation: Pick<ConversationOwner, 'id' | 'agent'>;
  turnId: string;
  /** The approvals and calls that this request answered. The page already has the message up to where they were asked. */
  answered?: string[];
}

/** `useChat` makes its ids up in the browser, so each user has their own. A conversation's real id works too. */
async function findChat(caller: Caller, id: string): Promise<ConversationOwner | undefined> {
  const found = await Promise.all(
    [id, userScopedId(caller.user, 'chat', id)].map((one) => findConversation(caller, one)),
  );
  return found.find((one) => one && isOwn(caller, one));
}

/** The waiting calls among `ids`, if those or any approvals among them still wait for the caller. */
async function stillAsked({ client, user }: Caller, conversationId: string, ids: string[]) {
  const { approvals, waitingCalls } = await client.conversations.get(conversationId).state();
  const calls = waitingCalls.filter(({ callId }) => ids.includes(callId));
  const open = approvals.some(
    ({ id, votes }) => ids.includes(id) && !votes.some(({ approver }) => approver.id === user.id),
  );
  return open || calls.length > 0 ? calls : undefined;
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
    if (event.type === 'call_waiting' || event.type === 'call_finished') ahead.delete(event.callId);
    if (ahead.size === 0 && ['text', 'thinking', 'reply', 'turn_finished'].includes(event.type)) skipping = false;
    const chunks = [...message.take(event)];
    if (!skipping) yield* chunks;
    const questions = message.takeQuestions();
    if (questions.length === 0) continue;
    const calls = !skipping && (await stillAsked(caller, conversation.id, questions));
    skipping &&= ahead.size > 0;
    if (!calls) continue;
    for (const call of calls) yield* message.ask(call);
    return yield* message.finish('tool-calls');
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

async function sendText(
  caller: Caller,
  chat: { id: string; agent?: string; whenBusy?: WhenBusy },
  message: Message,
): Promise<TurnToStream> {
  const { client, user } = caller;
  const parts = message.parts.filter(({ type }) => type === 'text');
  if (message.parts.some(({ type }) => type === 'file')) throw invalid('Files cannot be sent here. Send text only.');
  const text = parts.map((part) => parse(textPart, part, 'A text part').text).join('\n\n');
  if (text.trim() === '') throw invalid('The message is empty. Send some text.');
  const found = await findChat(caller, chat.id);
  let conversation: TurnToStream['conversation'] | undefined = found;
  if (!conversation) {
    conversation = { id: userScopedId(user, 'chat', chat.id), agent: offeredAgent(caller, chat.agent) };
    await client.conversations.start({ ...conversation, user });
  }
  const messageId = message.id ? userScopedId(user, message.id, text) : undefined;
  // In the queue, what the user types in place of an answer would wait behind the question for days.
  const { whenBusy = found?.status === 'waiting' ? 'steer' : undefined } = chat;
  const turn = await sendAsUser(caller, conversation, { text, messageId, whenBusy });
  return { conversation, turnId: turn.id };
}

async function sendDecisions(caller: Caller, chatId: string, parts: Message['parts']): Promise<TurnToStream> {
  const responses = parts.map((part) => parse(respondedPart, part, 'An approval response').approval);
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

async function sendOutputs(caller: Caller, chatId: string, message: Message): Promise<TurnToStream> {
  const outputs = message.parts.map((part) => parse(outputPart, part, "A tool's output"));
  const conversation = await findChat(caller, chatId);
  if (!conversation) throw notFound('call');
  const chat = caller.client.conversations.get(conversation.id);
  const waiting = (await chat.state()).waitingCalls.filter(isForUser);
  let turnId: string | undefined;
  for (const { toolCallId, output = null, errorText: error } of outputs) {
    const call = waiting.find(({ callId }) => callId === toolCallId);
    if (call) await answer(caller, call.completionId, error === undefined ? { result: output } : { error });
    turnId = call?.turnId ?? turnId;
  }
  // If it has expired or was answered elsewhere, the stream shows what became of the call.
  if (turnId === undefined) {
    turnId = message.id ?? '';
    for await (const _ of chat.turn(turnId).events({ signal: caller.context.req.raw.signal })) break;
  }
  return { conversation, turnId, answered: outputs.map(({ toolCallId }) => toolCallId) };
}

const isPagesOutput = ({ state, providerExecuted }: Message['parts'][number]): boolean =>
  providerExecuted === false && (state === 'output-available' || state === 'output-error');

async function sendResponses(caller: Caller, chatId: string, message: Message): Promise<TurnToStream> {
  const decisions = message.parts.filter(({ state }) => state === 'approval-responded');
  const outputs = message.parts.filter(isPagesOutput);
  const count = decisions.length + outputs.length;
  if (count === 0 || count > MAX_RESPONSES) {
    throw invalid(
      `The last message must be the user's, or hold 1 to ${MAX_RESPONSES} approval responses and tool outputs.`,
    );
  }
  if (outputs.length === 0) return sendDecisions(caller, chatId, decisions);
  const decided = decisions.length > 0 ? (await sendDecisions(caller, chatId, decisions)).answered : [];
  const reading = await sendOutputs(caller, chatId, { ...message, parts: outputs });
  return { ...reading, answered: [decided ?? [], reading.answered ?? []].flat() };
}

export const chatRoutes = [
  route({
    method: 'post',
    path: '/v1/chat',
    name: 'chat',
    summary:
      "For the AI SDK's useChat: send the last user text, or approval responses and tool outputs, and stream the answer",
    body: z.object({
      id: z.string().trim().min(1).describe("The chat's id, or a conversation's."),
      agent: z.string().optional().describe('Needed to start a chat when the server offers several.'),
      whenBusy: whenBusy.describe('Default: steer while the turn waits for an answer or a job, and otherwise queue.'),
      messages: z.array(z.unknown()).min(1).describe('UI messages. Only the last is read.'),
    }),
    responses: { 200: { stream: chunk } },
    async handle(caller, { body }) {
      const last = parse(uiMessage, body.messages.at(-1), 'The last message');
      caller.streams.checkRoom(caller.user);
      const reading = last.role === 'user' ? sendText(caller, body, last) : sendResponses(caller, body.id, last);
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
