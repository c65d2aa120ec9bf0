/** A Messages API content block. Unknown types and fields pass through untouched. */
export interface Block {
  type: string;
  [field: string]: unknown;
}

export type Content = string | Block[];

export interface Message {
  role: 'user' | 'assistant';
  content: Content;
}

/** Content too large for a workflow. Its JSON is split over these segments. */
export interface Attachment {
  segments: string[];
  bytes: number;
  /** Tells whether two results are the same without reading them. */
  hash?: string;
}

export type HeldContent = Content | Attachment;

export const isAttachment = (content: HeldContent): content is Attachment =>
  typeof content === 'object' && !Array.isArray(content);

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const blocksOf = (content: Content): Block[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : content;

export const textOf = (content: Content): string =>
  blocksOf(content)
    .map((block) => (block.type === 'text' ? String(block.text) : ''))
    .join('');

export const isMedia = (block: Block): boolean => block.type === 'image' || block.type === 'document';

export const isThinking = (block: Block): boolean => block.type === 'thinking' || block.type === 'redacted_thinking';

export const isBlankText = (block: Block): boolean => block.type === 'text' && String(block.text).trim() === '';

/** Where in a reply's text a blank block stood. The API takes no such block back, so it is kept beside the content. */
export type Blank = [offset: number, text: string];

export function withBlanks(text: string, blanks: Blank[] = []): string {
  const parts = blanks.map(([offset, blank], n) => text.slice(blanks[n - 1]?.[0] ?? 0, offset) + blank);
  return parts.join('') + text.slice(blanks.at(-1)?.[0] ?? 0);
}

/** The passages of a search result. Other blocks have none. */
export const passagesOf = (block: Block): Block[] => (block.type === 'search_result' ? (block.content as Block[]) : []);

/** The API allows four cache breakpoints, and ones left in old messages would use them up. It takes no blank text. */
export function tidied(blocks: Block[]): Block[] {
  return blocks.flatMap(({ cache_control: _breakpoint, ...block }) => {
    if (block.type !== 'search_result') return isBlankText(block) ? [] : [block];
    const content = tidied(passagesOf(block));
    return content.length > 0 ? [{ ...block, content }] : [];
  });
}

const isText = (value: unknown): boolean => isRecord(value) && value.type === 'text' && typeof value.text === 'string';

/** Whether a person or a tool may supply this block. A call or a call's result is never among those. */
export function isSuppliable(value: unknown): value is Block {
  if (!isRecord(value)) return false;
  const { type, source, title, content } = value;
  if (type === 'container_upload') return typeof value.file_id === 'string';
  if (type === 'search_result') {
    return typeof source === 'string' && typeof title === 'string' && Array.isArray(content) && content.every(isText);
  }
  return isText(value) || ((type === 'image' || type === 'document') && isRecord(source));
}

/** Release 1 took only text, images and documents in a message. */
export const hasNewerBlocks = (content: unknown): boolean =>
  Array.isArray(content) && content.some((block) => ['search_result', 'container_upload'].includes(block?.type));
