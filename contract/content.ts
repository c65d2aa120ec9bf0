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

/** Whether a person or a tool may supply this block: text, an image or a document, and never a call or a result. */
export function isSuppliable(value: unknown): value is Block {
  if (!isRecord(value)) return false;
  if (value.type === 'text') return typeof value.text === 'string';
  return (value.type === 'image' || value.type === 'document') && isRecord(value.source);
}
