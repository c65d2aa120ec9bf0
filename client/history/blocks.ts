// One block of an imported history. What only describes an earlier request or response is dropped, and words never are.
import { blockProblems, fieldsTaken } from '../../contract/api/block-rules.ts';
import { mediaProblems } from '../../contract/api/media-rules.ts';
import { type Block, isBlankText, isRecord, isSuppliable, isThinking, type Message } from '../../contract/content.ts';
import { apiFault, faultAt, shown } from './faults.ts';

/** A block, and where the caller had it. */
export type Placed = { block: Block; at: string };

type Holder = Message['role'] | 'tool_result' | 'document' | 'search_result';

const TYPES: Record<Holder, string[]> = {
  user: ['text', 'image', 'document', 'search_result', 'container_upload', 'tool_result'],
  assistant: ['text', 'tool_use', 'thinking', 'redacted_thinking', 'server_tool_use', 'mcp_tool_use'],
  tool_result: ['text', 'image', 'document', 'search_result'],
  document: ['text', 'image'],
  search_result: ['text'],
};

/** These rest on tools, containers or breakpoints of requests that this conversation never made. */
const LEFT_BEHIND = ['cache_control', 'toolset_name', 'status'];
const TOOL_NAME = /^[\w-]{1,128}$/;
const SOURCE_FIELD: Record<string, string> = { base64: 'data', text: 'data', url: 'url', file: 'file_id' };

export const isCall = ({ type }: Block): boolean => type.endsWith('tool_use');
export const isServerResult = ({ type }: Block): boolean => type.endsWith('_tool_result');

function withTakenFields(block: Block, holder: Holder): Block {
  const taken = fieldsTaken(block.type);
  const isKept = ([name, value]: [string, unknown]) => {
    if (LEFT_BEHIND.includes(name) || (taken && !taken.includes(name))) return false;
    if (name === 'caller') return isRecord(value) && (block.type !== 'tool_use' || value.type === 'direct');
    if (name === 'citations' && block.type === 'text') return holder === 'assistant';
    return name !== 'is_error' || value !== null;
  };
  return Object.fromEntries(Object.entries(block).filter(isKept)) as Block;
}

const innerOf = (content: unknown[], at: string, holder: Holder): Block[] =>
  readBlocks(content, at, holder).map(({ block }) => block);

function withInnerBlocks(block: Block, at: string): Block {
  const { type, content, source } = block;
  if (type === 'document' && isRecord(source) && source.type === 'content' && Array.isArray(source.content)) {
    return { ...block, source: { ...source, content: innerOf(source.content, `${at}.source.content`, type) } };
  }
  if (type !== 'tool_result' && type !== 'search_result') return block;
  if (Array.isArray(content)) return { ...block, content: innerOf(content, `${at}.content`, type) };
  if (type === 'search_result') return block;
  if (typeof (content ?? '') === 'string') return { ...block, content: String(content ?? '').trim() && content };
  throw faultAt(`${at}.content`, 'A result must be a string or a list of blocks. Write other values as JSON text.');
}

function hasSource({ source }: Block): boolean {
  if (!isRecord(source)) return false;
  if (source.type === 'content') return typeof source.content === 'string' || Array.isArray(source.content);
  return typeof source[SOURCE_FIELD[String(source.type)] ?? 'none'] === 'string';
}

/** What the API's rules leave to its schema. */
function shapeProblem(block: Block): string | undefined {
  const { type, id, name, tool_use_id: callId, is_error: isError, content } = block;
  if (isCall(block) && !(typeof name === 'string' && TOOL_NAME.test(name))) {
    return `${shown(name)} is not a tool's name. Use 1 to 128 letters, digits, _ and -.`;
  }
  if (isCall(block) && typeof id !== 'string') return 'The call has no id. Give it the id that its result names.';
  if (type.endsWith('tool_result') && typeof callId !== 'string')
    return 'The result has no tool_use_id. Name its call.';
  if (typeof (isError ?? false) !== 'boolean') return 'is_error must be true or false.';
  if ((type === 'image' || type === 'document') && !hasSource(block)) {
    return 'Its source cannot be read. Give { type: "base64", media_type, data }, or a source of type "url" or "file".';
  }
  if (type === 'search_result' && !(isSuppliable(block) && Array.isArray(content) && content.length > 0)) {
    return 'A search result needs a source, a title and a list of text blocks with some text.';
  }
  return type === 'container_upload' && !isSuppliable(block) ? 'file_id must be a string.' : undefined;
}

function readBlock(given: unknown, at: string, holder: Holder): Block | undefined {
  if (!isRecord(given) || typeof given.type !== 'string') {
    throw faultAt(at, 'This is not a content block. Write text as { type: "text", text }.');
  }
  const raw = given as Block;
  if (!TYPES[holder].includes(raw.type) && !(holder === 'assistant' && isServerResult(raw))) {
    const where = holder === 'user' || holder === 'assistant' ? `the ${holder}'s message` : `a ${holder}`;
    throw faultAt(at, `A block of type ${shown(raw.type)} cannot be in ${where}. Use: ${TYPES[holder].join(', ')}.`);
  }
  if (typeof raw.text === 'string' && isBlankText(raw)) return undefined;
  const block = withInnerBlocks(withTakenFields(raw, holder), at);
  // Thinking is kept for the transcript alone, and only if it is whole.
  const [complaint] = blockProblems({ block, path: 'block' }, holder === 'assistant' ? holder : 'user');
  if (isThinking(block)) return complaint ? undefined : block;
  const problem = shapeProblem(block);
  if (problem) throw faultAt(at, problem);
  // One at a time, because the runtime itself keeps the number of images in a request within bounds.
  const [media] = block.type === 'tool_result' ? [] : mediaProblems([{ content: [block] }]);
  const found = complaint ?? media;
  if (found) throw apiFault(at, found);
  return block;
}

export function readBlocks(content: unknown[], parent: string, holder: Holder): Placed[] {
  return content.flatMap((given, index) => {
    const at = `${parent}[${index}]`;
    const block = readBlock(given, at, holder);
    return block ? [{ block, at }] : [];
  });
}
