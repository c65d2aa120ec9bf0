// What useChat posts, as far as it is read. A page's history is never trusted: the conversation has its own.
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { isRecord } from '../../../contract/content.ts';
import { invalid } from '../../http/problem.ts';
import { parse } from '../../http/route.ts';
import { whenBusy } from '../../http/schemas.ts';
import type { PageMessage } from '../messages.ts';

export const chatInput = z.object({
  id: z.string().trim().min(1).describe("The chat's id, or a conversation's."),
  agent: z.string().optional().describe('Needed to start a chat when the server offers several.'),
  whenBusy: whenBusy.describe('Default: steer while an approval, a question or a job waits, and otherwise queue.'),
  trigger: z.string().nullish().describe('With "regenerate-message", the last message is answered again.'),
  messageId: z.string().nullish().describe('The message that was edited, or that holds the responses.'),
  messages: z.array(z.unknown()).min(1).describe('UI messages. Only the last is read, or the one with messageId.'),
});

const uiMessage = z.object({
  id: z.string().optional(),
  role: z.string(),
  parts: z.array(z.looseObject({ type: z.string() })),
});
const textPart = z.object({ text: z.string() });
const filePart = z.object({
  type: z.literal('file'),
  url: z.string(),
  mediaType: z.string().max(255).optional(),
  filename: z.string().trim().max(255).optional(),
});

export type ChatInput = z.infer<typeof chatInput>;
export type Message = z.infer<typeof uiMessage>;

/** An approval can be answered in a message that is no longer the last. */
export function messageIn({ messages, messageId, trigger }: ChatInput): Message {
  const isNamed = (one: unknown) => isRecord(one) && one.id === messageId && one.role === 'assistant';
  const named = messageId && trigger !== 'regenerate-message' ? messages.find(isNamed) : undefined;
  return parse(uiMessage, named ?? messages.at(-1), 'The last message');
}

function fileOf(part: unknown) {
  const { url: data, mediaType, filename: name } = parse(filePart, part, 'A file part');
  if (!/^\s*data:/i.test(data)) throw invalid('A file must come with its bytes. Give its url as a data: URL.');
  return { name, mediaType, data };
}

export function contentOf({ id, parts }: Message): PageMessage {
  const texts = parts.filter(({ type }) => type === 'text').map((part) => parse(textPart, part, 'A text part').text);
  return {
    id: id || randomUUID(),
    text: texts.join('\n\n'),
    files: parts.filter(({ type }) => type === 'file').map(fileOf),
  };
}

/** The files of every message, which count apart from the rest of the body. */
export const allFilesIn = ({ messages }: ChatInput): { data: string }[] =>
  messages
    .flatMap((one) => (isRecord(one) && Array.isArray(one.parts) ? one.parts : []))
    .flatMap((part) => filePart.safeParse(part).data ?? [])
    .map(({ url }) => ({ data: url }));
