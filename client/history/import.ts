import type { Beginning } from '../../contract/beginning.ts';
import { type Block, blocksOf, type Content, isRecord } from '../../contract/content.ts';
import type { EntryOf, LogEntry } from '../../contract/log.ts';
import type { TemporalAccess } from '../../temporal/queries.ts';
import { isCall } from './blocks.ts';
import type { CheckedMessage } from './check.ts';
import { storeBeginning } from './store.ts';

/** About 500,000 tokens, which the summaries that one turn may ask for bring within any model's context. */
export const READ_CHARACTERS = 2_000_000;
const FILE_CHARACTERS = 8_000;
const MAX_TOOL_NAMES = 500;
/** No tool can have this name, so it marks the conversation as untrusted. */
const FURTHER_TOOLS = 'further imported tools';

type Imported<C> = EntryOf<'imported_message', C>;

/** A search among the agent's own tools brings nobody's words. */
const isResult = ({ type }: Block): boolean => type.endsWith('tool_result') && type !== 'tool_search_tool_result';

function sizeOf(content: Content): number {
  let files = 0;
  const withoutFiles = (_name: string, value: unknown) =>
    isRecord(value) && value.type === 'base64' ? ++files : value;
  return JSON.stringify(content, withoutFiles).length + files * FILE_CHARACTERS;
}

/** How many messages the model does without. It begins at a turn, and always reads the last one. */
function countLeftOut<C>(messages: Imported<C>[]): number {
  let [start, size] = [messages.length, 0];
  for (let index = messages.length - 1; index >= 0; index--) {
    size += messages[index]?.size ?? 0;
    if (size > READ_CHARACTERS && start < messages.length) break;
    if (messages[index]?.turnId !== messages[index - 1]?.turnId) start = index;
  }
  return start;
}

/** The messages, with those marked that the model does without, and the entry that ends them. */
export function asImport<C>(messages: Imported<C>[], at: number): LogEntry<C>[] {
  if (messages.length === 0) return [];
  const leftOut = countLeftOut(messages);
  return [
    ...messages.map((message) => ({ ...message, leftOut: message.seq < leftOut || undefined })),
    { type: 'imported', messages: messages.length, leftOut: leftOut || undefined, seq: messages.length, at },
  ];
}

/** One entry for each message. A turn is named after the position of the user's message that begins it. */
export function importedEntries(messages: CheckedMessage[], at: number): LogEntry<Content>[] {
  const toolOf = new Map<unknown, string>();
  let turnId: string | undefined;
  const entries = messages.map(({ role, content, index }, seq): Imported<Content> => {
    const blocks = blocksOf(content);
    for (const { id, name, server_name: server } of blocks.filter(isCall)) {
      toolOf.set(id, String(typeof server === 'string' && /^[\w.-]{1,128}$/.test(server) ? server : name));
    }
    const tools = blocks.filter(isResult).map((result) => toolOf.get(result.tool_use_id) ?? '');
    if (turnId === undefined || (role === 'user' && tools.length === 0)) turnId = `imported:${index}`;
    const marks = { ...(tools.length > 0 && { tools }), ...(role === 'user' && { unguarded: true }) };
    return { type: 'imported_message', turnId, role, content, size: sizeOf(content), ...marks, seq, at };
  });
  return asImport(entries, at);
}

/** The first of these entries that the model reads, if it has made no summary. */
export const firstRead = (entries: LogEntry[]): number =>
  entries.find((entry) => entry.type === 'imported')?.leftOut ?? 0;

/** What the workflow must have a worker look into before the model reads these entries. */
export function checksDue(entries: LogEntry[]): Pick<Beginning, 'tools' | 'unguarded'> {
  const read = entries.slice(firstRead(entries));
  const tools = [...new Set(read.flatMap((entry) => (entry.type === 'imported_message' && entry.tools) || []))];
  return {
    ...(tools.length > 0 && {
      tools: tools.length > MAX_TOOL_NAMES ? [...tools.slice(0, MAX_TOOL_NAMES), FURTHER_TOOLS] : tools,
    }),
    ...(read.some((entry) => 'unguarded' in entry && entry.unguarded) && { unguarded: true }),
  };
}

export async function storeImport(
  temporal: TemporalAccess,
  id: string,
  messages: CheckedMessage[],
): Promise<Beginning> {
  const entries = importedEntries(messages, Date.now());
  return { ...(await storeBeginning(temporal, id, entries)), contextFrom: firstRead(entries), ...checksDue(entries) };
}
