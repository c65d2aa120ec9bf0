import { type Block, blocksOf, type Content, isMedia, isRecord, isThinking, type Message } from './content.ts';
import type { Amendment } from './log.ts';
import { say } from './sentences.ts';

/** A message with its place in the log. */
export interface Line extends Message {
  seq: number;
  /** The earliest entry that is needed to build it. */
  since: number;
}

const text = (sentence: string): Block => ({ type: 'text', text: sentence });
const isResult = (block: Block): boolean => block.type === 'tool_result';
const isServerCall = (block: Block): boolean => block.type === 'server_tool_use' || block.type === 'mcp_tool_use';

function withoutMedia(content: Content): Content {
  if (typeof content === 'string') return content;
  return content.map((block) => {
    if (isResult(block)) return { ...block, content: withoutMedia(block.content as Content) };
    return isMedia(block) ? text(say.mediaRejected) : block;
  });
}

export function countMedia(content: Content): number {
  return blocksOf(content).reduce(
    (sum, block) => sum + (isResult(block) ? countMedia(block.content as Content) : Number(isMedia(block))),
    0,
  );
}

/** Replaces content by a notice, keeping the calls and the ids that pair them with their results. */
function withContentLeftOut({ role, content }: Message): Content {
  if (role === 'assistant') {
    return blocksOf(content).flatMap((block) => {
      if (block.type === 'tool_use') return { type: block.type, id: block.id, name: block.name, input: block.input };
      return block.type === 'text' ? text(String(block.text)) : [];
    });
  }
  const results = blocksOf(content).filter(isResult);
  return results.length === 0
    ? say.contentRejected
    : results.map((result) => ({ ...result, content: say.contentRejected }));
}

function rewrite(lines: Line[], change: (line: Line) => Content): Line[] {
  return lines.map((line) => ({ ...line, content: change(line) })).filter((line) => line.content.length > 0);
}

/** Signatures are bound to everything before them, so any change to the past takes the thinking with it. */
export function withoutThinking(lines: Line[]): Line[] {
  return rewrite(lines, ({ content }) =>
    typeof content === 'string' ? content : content.filter((block) => !isThinking(block)),
  );
}

export function amend(lines: Line[], { change, from, to }: Amendment): Line[] {
  if (change === 'thinking') return withoutThinking(lines);
  const amended = rewrite(lines, (line) => {
    if (line.seq < from || line.seq >= to) return line.content;
    return change === 'media' ? withoutMedia(line.content) : withContentLeftOut(line);
  });
  return change === 'content' ? withoutThinking(amended) : amended;
}

/** The API rejects a tool search's result that refers to a tool which the request does not have. */
export function withoutLostReferences(lines: Line[], tools: { name?: unknown }[]): Line[] {
  const isOffered = (reference: Block) => tools.some(({ name }) => name === reference.tool_name);
  return rewrite(lines, ({ content }) => {
    if (typeof content === 'string') return content;
    return content.map((block) => {
      const found = block.content;
      if (!isRecord(found) || !Array.isArray(found.tool_references)) return block;
      return { ...block, content: { ...found, tool_references: found.tool_references.filter(isOffered) } };
    });
  });
}

/** Updates the ids of the server-side calls that still lack a result. */
export function trackServerCalls(open: Set<unknown>, content: Content): void {
  for (const block of blocksOf(content)) {
    if (isServerCall(block)) open.add(block.id);
    else open.delete(block.tool_use_id);
  }
}

/** The API takes no new text while a server-side call lacks its result, so a call that will never finish has to go. */
export function withoutServerCalls(lines: Line[], ids: ReadonlySet<unknown>): Line[] {
  return rewrite(lines, ({ content }) => {
    if (typeof content === 'string') return content;
    return content.flatMap((block) => {
      if (isServerCall(block) && ids.has(block.id)) return [];
      const { caller, ...direct } = block;
      return ids.has((caller as { tool_id?: string } | undefined)?.tool_id) ? direct : block;
    });
  });
}
