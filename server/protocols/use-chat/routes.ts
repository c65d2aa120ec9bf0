import { z } from 'zod';
import { isRecord } from '../../../contract/content.ts';
import { findChat } from '../../auth/ownership.ts';
import { checkRestOfBody } from '../../http/files.ts';
import { type Caller, route } from '../../http/route.ts';
import { oneOf } from '../../http/schemas.ts';
import { frame } from '../../streaming/streams.ts';
import { findOriginal, forkBefore, type Original } from '../editing.ts';
import { type Chat, checkMessage, type PageMessage, sendMessage, startChat, turnIdOf } from '../messages.ts';
import { allFilesIn, type ChatInput, chatInput, contentOf, messageIn } from './input.ts';
import { sendResponses } from './responses.ts';
import { missedChunks } from './resume.ts';
import { type Chunks, chunksBehindTurn, turnChunks } from './turn.ts';

const chunk = z.looseObject({ type: z.string() }).describe("A chunk of the AI SDK's UI message stream.");

function stream({ streams, context, user }: Caller, chunks: Chunks): Response {
  const response = streams.open(context.req.raw, user, async function* (signal) {
    for await (const one of chunks(signal)) yield frame(one);
    yield 'data: [DONE]\n\n';
  });
  response.headers.set('x-vercel-ai-ui-message-stream', 'v1');
  return response;
}

const isUnchanged = ({ user }: Caller, original: Original, message: PageMessage): boolean =>
  original.turnId === turnIdOf(user, message) ||
  (original.text === message.text && original.files + message.files.length === 0);

async function send(caller: Caller, input: ChatInput, message: PageMessage): Promise<Chunks> {
  checkMessage(caller, message);
  const found = await findChat(caller, input.id);
  const regenerates = input.trigger === 'regenerate-message';
  const mayBeKnown = found && (regenerates || input.messageId === message.id);
  const original = mayBeKnown ? await findOriginal(caller, found, message.id) : undefined;
  let chat: Chat = found ?? (await startChat(caller, input.id, input.agent));
  if (original && !regenerates && isUnchanged(caller, original, message)) {
    // `sendMessage()` without a message tries the last one again, and names it as an edit would.
    return (signal) => chunksBehindTurn(caller, { chat, turnId: original.turnId }, signal);
  }
  if (original) chat = await forkBefore(caller, chat, original);
  const turnId = await sendMessage(caller, chat, message, input.whenBusy);
  const read = chat === found && found.status !== 'idle' ? chunksBehindTurn : turnChunks;
  return (signal) => read(caller, { chat, turnId }, signal);
}

export const chatRoutes = [
  route({
    method: 'post',
    path: '/v1/chat',
    name: 'chat',
    summary:
      "For the AI SDK's useChat: send or edit the last message, or give approval responses and tool outputs, and stream the answer",
    body: chatInput,
    takesFiles: true,
    responses: { 200: { stream: chunk } },
    async handle(caller, { body }) {
      await checkRestOfBody(caller, allFilesIn(body));
      const [message, last] = [messageIn(body), body.messages.at(-1)];
      caller.streams.checkRoom(caller.user);
      if (message.role === 'user') return stream(caller, await send(caller, body, contentOf(message)));
      return stream(caller, await sendResponses(caller, body.id, message, isRecord(last) && last.id === message.id));
    },
  }),
  route({
    method: 'get',
    path: '/v1/chat/:id/stream',
    name: 'resumeChat',
    summary: "For the AI SDK's useChat: what has come since the last message without a request, and the turn under way",
    query: z.object({
      last: oneOf('true', 'false').optional().describe("Give the last message's answer even if nothing has waited."),
    }),
    responses: { 200: { stream: chunk }, 204: null },
    async handle(caller, { id, query }) {
      // A page asks this on every load, also for a chat that it has not begun.
      const chat = await findChat(caller, id);
      const chunks = chat && (await missedChunks(caller, chat, query.last === 'true'));
      return chunks ? stream(caller, chunks) : caller.context.body(null, 204);
    },
  }),
];
