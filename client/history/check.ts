import { pairingProblems } from '../../contract/api/pairing-rules.ts';
import { type Block, isRecord, isThinking, type Message } from '../../contract/content.ts';
import { SteadyhandError } from '../../contract/errors.ts';
import { withoutImitations } from '../../contract/imitations.ts';
import { jsonProblem } from '../../contract/input.ts';
import { SIZES } from '../../contract/sizes.ts';
import { type Placed, readBlocks } from './blocks.ts';
import { apiFault, faultAt, shown } from './faults.ts';

const MB = 1024 * 1024;
export const HISTORY = { messages: 100_000, bytes: 64 * MB } as const;
/** A call's arguments are three levels down in their message, and may be at the limit themselves. */
const MESSAGE_DEPTH = SIZES.jsonDepth + 3;

/** `index` is its position in the caller's list. */
export type CheckedMessage = Message & { index: number };

interface ReadMessage {
  role: Message['role'];
  index: number;
  blocks: Placed[];
  /** The content, if it was given as a string. */
  text?: string;
}

function roleOf({ role: given, tool_calls: calls, function_call: call }: Record<string, unknown>, at: string) {
  const role = typeof given === 'string' ? given.trim().toLowerCase() : given;
  if (role === 'system' || role === 'developer') {
    throw faultAt(at, "A system message cannot be imported. Move its text to the agent's system or context.");
  }
  if (role === 'tool' || role === 'function') {
    throw faultAt(at, `The API has no role "${role}". Give the result as a tool_result block in a user message.`);
  }
  if (role !== 'user' && role !== 'assistant') {
    throw faultAt(at, `The role is ${shown(given)}. Use "user" or "assistant".`);
  }
  if (call || (Array.isArray(calls) && calls.length > 0)) {
    throw faultAt(at, 'The API has no tool_calls or function_call. Give each call as a tool_use block in content.');
  }
  return role;
}

/** Reads the message as JSON would carry it, which is also a copy that the caller cannot change afterwards. */
function readMessage(given: unknown, index: number, isLast: boolean): ReadMessage & { bytes: number } {
  const at = `messages[${index}]`;
  if (!isRecord(given)) throw faultAt(at, 'This is not a message. Give { role, content }.');
  const role = roleOf(given, at);
  const problem = jsonProblem('The content', { content: given.content }, MESSAGE_DEPTH);
  if (problem) throw faultAt(at, problem);
  const json = JSON.stringify(given.content) ?? 'null';
  const bytes = Buffer.byteLength(json);
  if (bytes > SIZES.contentBytes) {
    const limit = `${SIZES.contentBytes / MB} MB, counted as base64`;
    throw faultAt(at, `The message is over the limit of ${limit}. Use smaller files.`, 'too_large');
  }
  const content: unknown = JSON.parse(json);
  const text = typeof content === 'string' ? content : undefined;
  if (text === undefined && !Array.isArray(content)) {
    throw faultAt(`${at}.content`, 'The content must be a string or a list of blocks.');
  }
  const blocks = readBlocks(Array.isArray(content) ? content : [{ type: 'text', text }], `${at}.content`, role);
  const hadThinking = Array.isArray(content) && content.some(isThinking);
  if (blocks.length === 0 && !hadThinking && !(isLast && role === 'assistant')) {
    const place = Array.isArray(content) && content.length > 0 ? `${at}.content[0]` : `${at}.content`;
    throw faultAt(place, 'The message is empty, which the API refuses. Remove it, or give it some text.');
  }
  return { role, index, blocks, text, bytes };
}

/**
 * The API joins neighbours of one role. Here they stay apart unless calls are involved, because a summary may begin
 * between any two messages but those of a call and its result.
 */
function joinRounds(messages: ReadMessage[]): ReadMessage[] {
  const joined: ReadMessage[] = [];
  const holds = ({ blocks }: ReadMessage, type: string) => blocks.some(({ block }) => block.type === type);
  let hasCalls = false;
  for (const message of messages) {
    const last = joined.at(-1);
    if (last?.role === message.role && (hasCalls || holds(message, 'tool_result'))) {
      for (const placed of message.blocks) last.blocks.push(placed);
      last.text = undefined;
    } else {
      joined.push(message);
      hasCalls = holds(message, 'tool_use');
    }
  }
  return joined;
}

function checkPairing(messages: ReadMessage[]): void {
  const sent = messages.map(({ role, blocks }) => ({ role, content: blocks.map(({ block }) => block) }));
  // The user's next message will follow, so no call may be left open.
  const [complaint] = pairingProblems([...sent, { role: 'user', content: 'Next' }]);
  if (complaint === undefined) return;
  const [, index, position] = /^messages\.(\d+)(?:\.content\.(\d+))?/.exec(complaint) ?? [];
  if (position !== undefined)
    throw apiFault(messages[Number(index)]?.blocks[Number(position)]?.at ?? 'messages', complaint);
  const id = /immediately after: ([\w-]+)/.exec(complaint)?.[1];
  const call = messages.flatMap(({ blocks }) => blocks).find(({ block }) => block.id === id);
  throw faultAt(
    call?.at ?? 'messages',
    `The call ${shown(id)} has no result. Begin the next user message with its tool_result, or remove the call.`,
  );
}

/** The runtime checks what users and tools wrote before each request. It takes replies for the model's own. */
function withoutMarkers(blocks: Block[]): Block[] {
  const cleaned = withoutImitations(blocks.map(({ id: _id, name: _name, ...words }) => words));
  return blocks.map((block, index) => ({ ...block, ...cleaned[index] }));
}

function toMessage({ role, index, blocks: placed, text }: ReadMessage): CheckedMessage {
  const blocks = placed.map(({ block }) => block);
  if (role === 'user') return { role, index, content: text ?? blocks };
  return { role, index, content: text === undefined ? withoutMarkers(blocks) : withoutImitations(text) };
}

/** The history as it is stored, or an error that names the first fault's position and its fix. */
export function checkHistory(given: unknown): CheckedMessage[] {
  if (!Array.isArray(given)) {
    throw new SteadyhandError('invalid_argument', 'messages must be a list of { role, content }, oldest first.');
  }
  const tooLong = (limit: string) =>
    new SteadyhandError('too_large', `messages is over the limit of ${limit}. Import only the later ones.`);
  if (given.length > HISTORY.messages) throw tooLong(`${HISTORY.messages} messages`);
  let bytes = 0;
  const read = Array.from(given, (one, index) => {
    const message = readMessage(one, index, index === given.length - 1);
    bytes += message.bytes;
    if (bytes > HISTORY.bytes) throw tooLong(`${HISTORY.bytes / MB} MB`);
    return message;
  });
  // The model does not read thinking, so a message of nothing else would hide that its neighbours are of one role.
  const messages = joinRounds(read.filter(({ blocks }) => blocks.some(({ block }) => !isThinking(block))));
  checkPairing(messages);
  return messages.map(toMessage);
}
