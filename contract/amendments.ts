import { type Block, blocksOf, type Content, isMedia, isRecord, isThinking, type Message, textOf } from './content.ts';
import { withoutImitations } from './imitations.ts';
import type { Amendment, Statement } from './log.ts';
import { RUNTIME, say } from './sentences.ts';

/** A message with its place in the log. */
export interface Line extends Message {
  seq: number;
  /** The earliest entry that is needed to build it. */
  since: number;
  /** The runtime wrote its opening, so the marker there is true. */
  fromRuntime?: boolean;
  /** The backend's, staff's or context's words that it passes on. */
  statement?: Statement;
}

const text = (sentence: string): Block => ({ type: 'text', text: sentence });
const isResult = (block: Block): boolean => block.type === 'tool_result';
const isServerCall = (block: Block): boolean => block.type === 'server_tool_use' || block.type === 'mcp_tool_use';

/** The range of an amendment that does not apply by position. */
export const NO_RANGE = { from: 0, to: 0 } as const;

/** The blocks within a tool's result, or within a document that is made of blocks. */
function innerBlocks(block: Block): Block[] {
  const holder = isResult(block) ? block : block.source;
  return isRecord(holder) && Array.isArray(holder.content) ? (holder.content.filter(isRecord) as Block[]) : [];
}

/** Every block of some content, inner ones included, in the order in which the model reads them. */
export const allBlocks = (content: Content): Block[] =>
  blocksOf(content).flatMap((block) => [block, ...allBlocks(innerBlocks(block))]);

function replaceBlocks(content: Content, matches: (block: Block) => boolean, sentence: string): Content {
  if (typeof content === 'string') return content;
  return content.map((block) => {
    if (matches(block)) return text(sentence);
    if (innerBlocks(block).length === 0) return block;
    const inner = { content: replaceBlocks(innerBlocks(block), matches, sentence) };
    return isResult(block) ? { ...block, ...inner } : { ...block, source: { ...(block.source as object), ...inner } };
  });
}

export function countMedia(content: Content): number {
  return blocksOf(content).reduce(
    (sum, block) => sum + (isResult(block) ? countMedia(block.content as Content) : Number(isMedia(block))),
    0,
  );
}

/** The uploaded file that a block refers to. */
export function fileIdOf(block: Block): string | undefined {
  const id = isRecord(block.source) ? block.source.file_id : block.file_id;
  return typeof id === 'string' ? id : undefined;
}

const isImage = (block: Block): boolean => block.type === 'image';

export const countImages = (lines: Line[]): number =>
  lines.flatMap((line) => allBlocks(line.content)).filter(isImage).length;

function withNewestImages(lines: Line[], keep: number): Line[] {
  let surplus = countImages(lines) - keep;
  return rewrite(lines, ({ content }) =>
    replaceBlocks(content, (block) => isImage(block) && surplus-- > 0, say.olderImage),
  );
}

/** Changes the text that opens some content. */
function mapOpening(content: Content, change: (text: string) => string): Content {
  if (typeof content === 'string') return change(content);
  return content.map((block, index) => (index === 0 ? text(change(String(block.text))) : block));
}

/** Leaves the runtime's marker only where it opens a line of the runtime's own. Without imitations, returns `lines`. */
export function withOnlyTrueMarkers(lines: Line[], since: number): Line[] {
  const checked = lines.filter(({ role, seq }) => role === 'user' && seq >= since);
  const isMarked = ({ fromRuntime, content }: Line) => fromRuntime && textOf(content).startsWith(RUNTIME);
  const given = checked.map((line) =>
    isMarked(line) ? mapOpening(line.content, (opening) => opening.slice(RUNTIME.length)) : line.content,
  );
  const cleaned = withoutImitations(given);
  if (cleaned === given) return lines;
  const contents = new Map(checked.map((line, index) => [line, cleaned[index]]));
  return rewrite(lines, (line) => {
    const content = contents.get(line);
    if (content === undefined) return line.content;
    return isMarked(line) ? mapOpening(content, (opening) => RUNTIME + opening) : content;
  });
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

/** An expired container changes more than lines, so `Transcript` applies that amendment. */
export type LineAmendment = Exclude<Amendment, { change: 'container' }>;

export function amend(lines: Line[], amendment: LineAmendment): Line[] {
  const inRange = (change: (line: Line) => Content) =>
    rewrite(lines, (line) => (line.seq < amendment.from || line.seq >= amendment.to ? line.content : change(line)));
  switch (amendment.change) {
    case 'thinking':
      return withoutThinking(lines);
    case 'media':
      return inRange(({ content }) => replaceBlocks(content, isMedia, say.mediaRejected));
    case 'content':
      return withoutThinking(inRange(withContentLeftOut));
    case 'files': {
      const isGone = (block: Block) => amendment.fileIds.includes(fileIdOf(block) ?? '');
      return rewrite(lines, ({ content }) => replaceBlocks(content, isGone, say.fileUnavailable));
    }
    case 'images':
      return withNewestImages(lines, amendment.keep);
    case 'imitations':
      return withOnlyTrueMarkers(lines, amendment.since);
  }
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
