/** Requests are checked as they arrive, so nothing about their shape is taken on trust. */
export type Fields = Record<string, unknown>;

export interface BlockAtPath {
  block: Fields;
  /** As the API's errors spell it: `messages.2.content.0`. */
  path: string;
}

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export const fieldsOf = (value: unknown): Fields => (isFields(value) ? value : {});

export const listOf = (value: unknown): Fields[] => (Array.isArray(value) ? value.map(fieldsOf) : []);

/** Content as blocks, whether it was sent as blocks or as a string. */
export function blocksOf(content: unknown): Fields[] {
  if (typeof content !== 'string') return listOf(content);
  return content === '' ? [] : [{ type: 'text', text: content }];
}

export const isThinking = (block: Fields) => block.type === 'thinking' || block.type === 'redacted_thinking';

export const isServerResult = (block: Fields) => String(block.type).endsWith('_tool_result');

/** Each block of some content, and each block inside its tool results. */
export function* blocksWithin(content: unknown, parent: string): Generator<BlockAtPath> {
  for (const [index, block] of blocksOf(content).entries()) {
    const path = `${parent}.${index}`;
    if (block.type === 'tool_result' && Array.isArray(block.content)) {
      yield* blocksWithin(block.content, `${path}.tool_result.content`);
    }
    yield { block, path };
  }
}

export function* everyBlock(messages: unknown): Generator<BlockAtPath> {
  for (const [index, message] of listOf(messages).entries()) {
    yield* blocksWithin(message.content, `messages.${index}.content`);
  }
}

/** Each key and value at any depth. */
export function* everyValue(root: unknown): Generator<unknown> {
  const stack = [root];
  while (stack.length > 0) {
    const value = stack.pop();
    yield value;
    if (Array.isArray(value)) for (const item of value) stack.push(item);
    else if (isFields(value)) for (const key in value) stack.push(key, value[key]);
  }
}
