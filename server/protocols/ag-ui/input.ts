// AG-UI's RunAgentInput, as far as it is read. A page's history is never trusted: the conversation has its own.
import { z } from 'zod';
import { isRecord } from '../../../contract/content.ts';
import type { GivenFile } from '../../http/files.ts';
import { invalid } from '../../http/problem.ts';
import { parse } from '../../http/route.ts';
import { whenBusy } from '../../http/schemas.ts';
import type { PageMessage } from '../messages.ts';

const MAX_RESUMES = 100;

const message = z.looseObject({ id: z.string(), role: z.string() });

const resumeEntry = z.object({
  interruptId: z.string().trim(),
  status: z.enum(['resolved', 'cancelled']),
  payload: z.unknown().optional(),
});

const ownProps = z.object({
  whenBusy,
  regenerate: z.boolean().optional().describe("Answer the last message, which is the user's, as it now reads."),
});

export const runInput = z.object({
  threadId: z.string().trim().min(1).describe("The thread's id, or a conversation's."),
  runId: z.string(),
  messages: z
    .array(message)
    .describe("Only a new last message of the user's, and front-end tools' results, are taken."),
  resume: z.array(resumeEntry).max(MAX_RESUMES).nullish(),
  tools: z
    .array(z.object({ name: z.string() }))
    .nullish()
    .describe("The model is offered only the agent's own tools."),
  state: z.unknown().optional(),
  // The protocol lets this be any value.
  forwardedProps: z.preprocess((given) => (isRecord(given) ? given : {}), ownProps).optional(),
});

export type RunInput = z.infer<typeof runInput>;
export type HeldMessage = z.infer<typeof message>;
export type ResumeEntry = z.infer<typeof resumeEntry>;

const textPart = z.object({ type: z.literal('text'), text: z.string() });
const mediaPart = z.object({
  type: z.enum(['image', 'document', 'audio', 'video']),
  source: z.object({ type: z.string(), value: z.string(), mimeType: z.string().max(255).optional() }),
  metadata: z
    .object({ filename: z.string().trim().max(255) })
    .optional()
    .catch(undefined),
});
const parts = z.array(z.discriminatedUnion('type', [textPart, mediaPart]));

function fileOf({ source, metadata }: z.infer<typeof mediaPart>): GivenFile {
  if (source.type !== 'data' && !source.value.startsWith('data:')) {
    throw invalid('A file must come with its bytes. Give it a source of the type "data".');
  }
  return { name: metadata?.filename, mediaType: source.mimeType, data: source.value };
}

export function contentOf({ id, content }: HeldMessage): PageMessage {
  if (typeof content === 'string') return { id, text: content, files: [] };
  const given = parse(parts, content, "A message's content");
  const texts = given.flatMap((part) => (part.type === 'text' ? [part.text] : []));
  return { id, text: texts.join('\n\n'), files: given.flatMap((part) => (part.type === 'text' ? [] : fileOf(part))) };
}

/** The files of every message, which count apart from the rest of the body. */
export const allFilesIn = ({ messages }: RunInput): { data: string }[] =>
  messages
    .flatMap(({ content }) => (Array.isArray(content) ? content : []))
    .flatMap((part) => mediaPart.safeParse(part).data ?? [])
    .map(({ source }) => ({ data: source.value }));

export const resultIdOf = (callId: string): string => `result:${callId}`;

/** The results that the page has made itself, by call. It also sends back those that it was given. */
export const pageResultsIn = ({ messages }: RunInput): Map<unknown, HeldMessage> =>
  new Map(
    messages
      .filter(({ role, id, toolCallId }) => role === 'tool' && id !== resultIdOf(String(toolCallId)))
      .map((one) => [one.toolCallId, one]),
  );
