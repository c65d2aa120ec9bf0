import { type Fields, isServerResult, listOf } from '../../contract/api/wire.ts';
import type { ReplyMessage } from './reply-message.ts';

const DELTAS_PER_BLOCK = 4;

/** The events that stream a message. Its first counts only `promptTokens`: no server tool has run by then. */
export function* streamEvents(message: ReplyMessage, promptTokens: number): Generator<Fields> {
  const { stop_reason, stop_sequence, stop_details, container, context_management, usage } = message;
  const unfinished = { content: [], stop_reason: null, stop_sequence: null, stop_details: null };
  const opening = {
    ...usage,
    output_tokens: 1,
    ...(message.content.some(isServerResult) && { input_tokens: promptTokens }),
  };
  yield { type: 'message_start', message: { ...message, ...unfinished, usage: opening } };
  yield { type: 'ping' };
  for (const [index, block] of message.content.entries()) {
    const { start, deltas } = splitBlock(block);
    yield { type: 'content_block_start', index, content_block: start };
    for (const delta of deltas) yield { type: 'content_block_delta', index, delta };
    yield { type: 'content_block_stop', index };
  }
  const delta = { stop_reason, stop_sequence, stop_details, container };
  yield { type: 'message_delta', delta, usage, context_management };
  yield { type: 'message_stop' };
}

/** The same events, cut off before the last block is closed. */
export function unfinishedEvents(message: ReplyMessage, promptTokens: number): Fields[] {
  return [...streamEvents(message, promptTokens)].slice(0, message.content.length > 0 ? -3 : -2);
}

function splitBlock(block: Fields): { start: Fields; deltas: Fields[] } {
  switch (block.type) {
    case 'text':
      return {
        start: { ...block, text: '', ...(Array.isArray(block.citations) && { citations: [] }) },
        deltas: [
          ...listOf(block.citations).map((citation) => ({ type: 'citations_delta', citation })),
          ...pieces(String(block.text)).map((text) => ({ type: 'text_delta', text })),
        ],
      };
    case 'thinking':
      return {
        start: { ...block, thinking: '', signature: '' },
        deltas: [
          ...pieces(String(block.thinking)).map((thinking) => ({ type: 'thinking_delta', thinking })),
          { type: 'signature_delta', signature: block.signature },
        ],
      };
    case 'tool_use':
    case 'server_tool_use': {
      // Like the API: an empty delta first, and no other for a call without arguments.
      const json = JSON.stringify(block.input ?? {});
      const parts = ['', ...(json === '{}' ? [] : pieces(json))];
      return {
        start: { ...block, input: {} },
        deltas: parts.map((partial_json) => ({ type: 'input_json_delta', partial_json })),
      };
    }
    default:
      return { start: block, deltas: [] };
  }
}

function pieces(text: string): string[] {
  const size = Math.ceil(text.length / DELTAS_PER_BLOCK);
  const parts: string[] = [];
  for (let start = 0, end = 0; start < text.length; start = end) {
    end = start + size;
    // The API never cuts a character in two.
    if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end++;
    parts.push(text.slice(start, end));
  }
  return parts;
}
