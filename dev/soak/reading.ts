// Reads messages as the model would. It goes by their words, and shares no code with the runtime.
import type { Arguments, Block, Message } from './record.ts';

export const blocksOf = (content: string | Block[] = []): Block[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : content;

export const blocksIn = (messages: Message[]): Block[] => messages.flatMap(({ content }) => blocksOf(content));

const textOf = (content?: string | Block[]): string =>
  blocksOf(content)
    .map(({ text }) => text)
    .join('\n');

/** The ids of the user's messages, in order. */
export const messageIdsIn = (messages: Message[]): string[] =>
  blocksIn(messages.filter(({ role }) => role === 'user')).flatMap(
    ({ text = '' }) => /^\[message (\S+)\]/.exec(text)?.[1] ?? [],
  );

/** What the model was told about one call to a write. */
export interface Claim {
  callId: string;
  input: Arguments;
  says: 'done' | 'failed' | 'unknown' | 'waiting';
  receipt?: string;
  /** The call only repeated another, and shares its result. */
  repeat: boolean;
}

function verdictOf(text: string, succeeded: boolean): Claim['says'] {
  if (text.includes('may or may not have taken effect')) return 'unknown';
  if (text.includes('is waiting for approval and has not run yet')) return 'waiting';
  return succeeded ? 'done' : 'failed';
}

export function claimsIn(messages: Message[]): Claim[] {
  const blocks = blocksIn(messages);
  const inputs = new Map(blocks.map(({ id, input }) => [id, input]));
  const claim = (callId: string, text: string, succeeded: boolean): Claim[] => {
    const input = inputs.get(callId);
    if (input?.ref === undefined) return [];
    const receipt = /receipt-\d+/.exec(text)?.[0];
    return [
      { callId, input, says: verdictOf(text, succeeded), receipt, repeat: text.includes('same request as call') },
    ];
  };
  return blocks.flatMap(({ type, text = '', tool_use_id = '', content, is_error }, index) => {
    if (type === 'tool_result') return claim(tool_use_id, textOf(content), !is_error);
    const settled = /operator checked the \w+ call (\w+)/.exec(text)?.[1];
    if (settled) return claim(settled, text, text.includes('It took effect'));
    const reported = /call (\w+) is no longer waiting for approval/.exec(text)?.[1];
    const outcome = blocks[index + 1]?.text ?? '';
    return reported ? claim(reported, outcome, outcome.includes('receipt-')) : [];
  });
}
