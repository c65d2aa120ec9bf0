// Both directions are written here, apart from the SDK and the test kit, so that neither vouches for itself.
import type { Block } from './data.ts';

export interface Counts {
  input_tokens?: number;
  output_tokens?: number;
  cache_read_input_tokens?: number;
  cache_creation_input_tokens?: number;
  iterations?: Counts[];
}

export interface ApiMessage {
  content: Block[];
  stop_reason: string;
  usage: Counts;
  container?: { id: string } | null;
  [field: string]: unknown;
}

/** The field of a block that arrives in pieces. A block of any other type arrives whole. */
const STREAMED: Record<string, { field: string; delta: string; empty: unknown }> = {
  text: { field: 'text', delta: 'text_delta', empty: '' },
  thinking: { field: 'thinking', delta: 'thinking_delta', empty: '' },
  compaction: { field: 'content', delta: 'compaction_delta', empty: null },
};
const CALL_TYPES = ['tool_use', 'server_tool_use', 'mcp_tool_use'];

const pieces = (text: string): string[] => text.match(/.{1,40}/gsu) ?? [];

function split(block: Block): [start: Block, ...deltas: object[]] {
  if (CALL_TYPES.includes(block.type)) {
    const json = JSON.stringify(block.input);
    const parts = ['', ...(json === '{}' ? [] : pieces(json))];
    return [{ ...block, input: {} }, ...parts.map((partial_json) => ({ type: 'input_json_delta', partial_json }))];
  }
  const streamed = STREAMED[block.type];
  if (!streamed) return [block];
  const { field, delta, empty } = streamed;
  const { citations, signature } = block;
  const cited = Array.isArray(citations);
  const parts = block.type === 'compaction' ? [block[field]] : pieces(String(block[field]));
  return [
    { ...block, [field]: empty, ...(cited && { citations: [] }), ...(block.type === 'thinking' && { signature: '' }) },
    ...(cited ? citations.map((citation) => ({ type: 'citations_delta', citation })) : []),
    ...parts.map((part) => ({ type: delta, [field]: part })),
    ...(block.type === 'thinking' ? [{ type: 'signature_delta', signature }] : []),
  ];
}

/** The stream that the API would have sent for a message. */
export function toSse(message: ApiMessage): string {
  const { content, stop_reason, stop_sequence, stop_details, container, context_management, usage, ...head } = message;
  const { iterations: _, ...counts } = usage;
  const opening = { content: [], stop_reason: null, stop_sequence: null, usage: { ...counts, output_tokens: 1 } };
  return [
    { type: 'message_start', message: { ...head, ...opening } },
    ...content.flatMap((block, index) => {
      const [content_block, ...deltas] = split(block);
      return [
        { type: 'content_block_start', index, content_block },
        ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
        { type: 'content_block_stop', index },
      ];
    }),
    {
      type: 'message_delta',
      delta: { stop_reason, stop_sequence, stop_details, container },
      usage,
      context_management,
    },
    { type: 'message_stop' },
  ]
    .map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`)
    .join('');
}

/** The message that a recorded stream spells out. */
export function fromSse(sse: string): ApiMessage {
  const events = [...sse.matchAll(/^data:(.*)$/gm)].map(([, json]) => JSON.parse(json as string));
  const message: ApiMessage = events.find(({ type }) => type === 'message_start').message;
  const inputs = new Map<Block, string>();
  for (const { type, index, content_block, delta, usage } of events) {
    if (type === 'content_block_start') message.content[index] = content_block;
    if (type === 'message_delta') Object.assign(message, delta, { usage: { ...message.usage, ...usage } });
    if (type !== 'content_block_delta') continue;
    const block = message.content[index] as Block;
    const { type: _, partial_json, citation, ...appended } = delta;
    if (partial_json) inputs.set(block, (inputs.get(block) ?? '') + partial_json);
    if (citation) block.citations = [...((block.citations as unknown[]) ?? []), citation];
    for (const [field, more] of Object.entries(appended)) block[field] = `${block[field] ?? ''}${more}`;
  }
  // The arguments of a reply that was cut off may stop anywhere.
  if (message.stop_reason !== 'max_tokens') for (const [block, json] of inputs) block.input = JSON.parse(json);
  return message;
}
