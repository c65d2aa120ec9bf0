import { blockProblems } from './block-rules.ts';
import { mediaProblems } from './media-rules.ts';
import { pairingProblems } from './pairing-rules.ts';
import { blocksOf, blocksWithin, everyValue, type Fields, listOf } from './wire.ts';

/**
 * Everything that the API would refuse in these messages, in its words. They may end with an answer.
 * Thinking signatures are not checked: that takes the system prompt and the tools.
 */
export function transcriptProblems(messages: readonly unknown[]): string[] {
  return [...encodingProblems(messages), ...messageProblems(listOf(messages)), ...mediaProblems(messages)];
}

export function* encodingProblems(json: unknown): Generator<string> {
  for (const value of everyValue(json)) {
    if (typeof value !== 'string' || value.isWellFormed()) continue;
    yield 'The request body is not valid JSON: no low surrogate in string, or a low surrogate on its own';
    return;
  }
}

export function* messageProblems(messages: Fields[]): Generator<string> {
  for (const [index, { role, content }] of messages.entries()) {
    const path = `messages.${index}`;
    const next = messages[index + 1];
    if (role !== 'user' && role !== 'assistant' && role !== 'system') {
      yield `${path}.role: Input should be 'user', 'assistant' or 'system'`;
    }
    if (role === 'system' && !fitsSystemMessage(messages[index - 1], next)) {
      yield `${path}: a \`system\` message must follow a \`user\` message or a server tool result, ` +
        'and be last or precede an `assistant` message';
    }
    if (typeof content !== 'string' && !Array.isArray(content)) {
      yield `${path}.content: Input should be a valid string or list`;
    } else if (content.length === 0 && (next || role !== 'assistant')) {
      yield `${path}: all messages must have non-empty content except for the optional final assistant message`;
    }
    for (const placed of blocksWithin(content, `${path}.content`)) yield* blockProblems(placed, role);
  }
  yield* pairingProblems(messages);
}

function fitsSystemMessage(previous: Fields | undefined, next: Fields | undefined): boolean {
  const afterServerResult = String(blocksOf(previous?.content).at(-1)?.type).endsWith('_tool_result');
  const follows = previous?.role === 'user' || previous?.role === 'system' || afterServerResult;
  return follows && next?.role !== 'user';
}
