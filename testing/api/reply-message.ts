import { randomBytes } from 'node:crypto';
import { type Fields, fieldsOf, isServerResult } from '../../contract/api/wire.ts';
import type { ReplyOptions } from '../script.ts';
import { signThinking } from './thinking-binding.ts';

export interface ReplyMessage extends Fields {
  content: Fields[];
  usage: Fields;
}

/** Random, so that ids stay unique within a conversation that outlives a server. */
export const newId = (kind: string) => `${kind}_${randomBytes(12).toString('hex')}`;

/** The whole message for a scripted reply. The script's own blocks are left as they are, to be served again. */
export function replyMessage(reply: ReplyOptions, request: Fields, inputTokens: number): ReplyMessage {
  const { content: scripted, stopReason, usage, chunkDelayMs: _, ...fields } = reply;
  const blocks = [scripted].flat().map((block): Fields => {
    if (typeof block === 'string') return { type: 'text', text: block };
    return block.type === 'tool_use' ? { id: newId('toolu'), ...block } : fieldsOf(block);
  });
  const content = signThinking(request, blocks);
  return {
    id: newId('msg'),
    type: 'message',
    role: 'assistant',
    model: request.model,
    content,
    stop_reason: stopReason ?? (content.some((block) => block.type === 'tool_use') ? 'tool_use' : 'end_turn'),
    stop_sequence: null,
    stop_details: null,
    container: null,
    usage: {
      // The model reads the context again after each server tool, and the API adds those readings up.
      input_tokens: inputTokens * (1 + content.filter(isServerResult).length),
      cache_creation_input_tokens: 0,
      cache_read_input_tokens: 0,
      output_tokens: Math.ceil(Buffer.byteLength(JSON.stringify(content)) / 4),
      ...(request.speed !== undefined && { speed: request.speed }),
      ...(request.inference_geo !== undefined && { inference_geo: request.inference_geo }),
      ...usage,
    },
    ...fields,
  };
}
