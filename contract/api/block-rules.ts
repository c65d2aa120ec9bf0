import { type BlockAtPath, blocksOf, type Fields, isFields, isThinking } from './wire.ts';

const FIELDS = new Map<unknown, { required: string[]; optional: string[] }>([
  ['text', { required: ['text'], optional: ['citations'] }],
  ['image', { required: ['source'], optional: ['transformations'] }],
  ['document', { required: ['source'], optional: ['citations', 'context', 'title'] }],
  ['search_result', { required: ['source', 'title', 'content'], optional: ['citations'] }],
  ['container_upload', { required: ['file_id'], optional: [] }],
  ['thinking', { required: ['thinking', 'signature'], optional: [] }],
  ['redacted_thinking', { required: ['data'], optional: [] }],
  ['tool_use', { required: ['id', 'name', 'input'], optional: ['caller', 'toolset_name'] }],
  ['server_tool_use', { required: ['id', 'name', 'input'], optional: ['caller'] }],
  ['tool_result', { required: ['tool_use_id'], optional: ['content', 'is_error', 'status', 'toolset_name'] }],
]);

/** The fields that the API takes in a block of this type, if they are known here. */
export function fieldsTaken(type: unknown): string[] | undefined {
  const fields = FIELDS.get(type);
  return fields && ['type', ...fields.required, ...fields.optional];
}

const ONLY_FROM = new Map<unknown, string>([
  ['tool_use', 'assistant'],
  ['server_tool_use', 'assistant'],
  ['thinking', 'assistant'],
  ['redacted_thinking', 'assistant'],
  ['tool_result', 'user'],
  ['document', 'user'],
]);

const CALL_ID = /^[a-zA-Z0-9_-]+$/;

/** What is wrong with one block, whatever surrounds it. Blocks of unknown types pass. */
export function* blockProblems({ block, path }: BlockAtPath, role: unknown): Generator<string> {
  if (typeof block.type !== 'string') yield `${path}.type: Field required`;
  const at = `${path}.${block.type}`;
  yield* fieldProblems(block, at);

  const author = ONLY_FROM.get(block.type);
  if (author && author !== role) yield `${path}: \`${block.type}\` blocks can only be in \`${author}\` messages`;
  if (block.type === 'text') yield* textProblems(block, path, role);
  if (block.type === 'tool_result') yield* resultProblems(block, at);
  if (block.type === 'tool_use') {
    if (typeof block.id !== 'string' || !CALL_ID.test(block.id)) {
      yield `${at}.id: String should match pattern '${CALL_ID.source}'`;
    }
    if (!isFields(block.input)) yield `${at}.input: Input should be a valid dictionary`;
  }
}

function* fieldProblems(block: Fields, at: string): Generator<string> {
  const fields = FIELDS.get(block.type);
  if (!fields) return;
  for (const name of fields.required) if (block[name] === undefined) yield `${at}.${name}: Field required`;
  const allowed = ['type', ...fields.required, ...fields.optional, ...(isThinking(block) ? [] : ['cache_control'])];
  for (const [name, value] of Object.entries(block)) {
    if (value !== undefined && !allowed.includes(name)) yield `${at}.${name}: Extra inputs are not permitted`;
  }
}

function* textProblems({ text, citations }: Fields, path: string, role: unknown): Generator<string> {
  if (typeof text !== 'string') yield `${path}.text.text: Input should be a valid string`;
  else if (text === '') yield `${path}: text content blocks must be non-empty`;
  else if (text.trim() === '') yield `${path}: text content blocks must contain non-whitespace text`;
  if (role === 'user' && Array.isArray(citations) && citations.length > 0) {
    yield `${path}.text.citations: citations are only allowed in \`assistant\` messages`;
  }
}

function* resultProblems({ content, is_error, status }: Fields, at: string): Generator<string> {
  if (content !== undefined && typeof content !== 'string' && !Array.isArray(content)) {
    yield `${at}.content: Input should be a valid string or list`;
  }
  const types = new Set(blocksOf(content).map(({ type }) => type));
  if (types.has('container_upload')) yield `${at}.content: \`container_upload\` blocks cannot be in a \`tool_result\``;
  if (types.has('search_result') && types.size > 1) {
    yield `${at}.content: if any block is a \`search_result\`, all of them must be`;
  }
  if (is_error === true && blocksOf(content).length === 0) {
    yield `${at}: content cannot be empty if \`is_error\` is true`;
  }
  if (is_error !== undefined && status !== undefined)
    yield `${at}: \`status\` and \`is_error\` cannot be sent together`;
}
