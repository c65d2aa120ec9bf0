import type { Conversation } from '../../client/conversation.ts';
import type { MessageContent } from '../../client/input.ts';
import { asSaid } from '../../contract/beginning.ts';
import { usageError } from '../failure.ts';

export const COMMANDS_HINT =
  '/edit TEXT replaces your last message, /again has it answered anew, /title TEXT names the chat.\n' +
  'What you type during a turn steers it. So does /steer TEXT, in place of an answer to a prompt.';

/** What a line asks for. With `fork`, the chat moves there before the message is sent. */
export type Typed = { message: MessageContent; fork?: Conversation } | { said: string };

const COMMAND = /^(\/+)(edit|again|title|steer)(?:\s+(.*))?$/is;

const commandIn = (line: string): string | undefined => {
  const [, slashes, name] = COMMAND.exec(line) ?? [];
  return slashes === '/' ? name?.toLowerCase() : undefined;
};

export const isCommand = (line: string): boolean => commandIn(line) !== undefined;

export const isSteerCommand = (line: string): boolean => commandIn(line) === 'steer';

async function lastMessage(conversation: Conversation): Promise<{ turnId: string; content: unknown }> {
  let last: { turnId: string; content: unknown } | undefined;
  for await (const given of conversation.entries()) {
    const entry = asSaid(given);
    const isImported = entry.type === 'imported_message' && entry.role === 'user' && !entry.tools;
    if (entry.type === 'message_accepted' || isImported) last = entry;
  }
  if (last) return last;
  throw usageError('There is no message yet to edit or to answer again. Send one first.');
}

/** Carries out a command. Any other line is a message, and so is a command with one more slash before it. */
export async function takeLine(conversation: Conversation, line: string): Promise<Typed> {
  const [, slashes, typed, text] = COMMAND.exec(line) ?? [];
  if (slashes !== '/') return { message: slashes ? line.slice(1) : line };
  const name = typed?.toLowerCase();
  if (name === 'title') {
    if (text) await conversation.update({ title: text });
    const { title } = await conversation.state();
    return { said: title ? `The title is: ${title}` : 'It has no title. Give it one: /title TEXT' };
  }
  if (name !== 'again' && !text) throw usageError(`Give the message on the same line: /${name} TEXT`);
  if (name === 'steer' && text) return { message: text };
  if (name === 'again' && text) throw usageError('/again takes no text. To change your message: /edit TEXT');
  const { turnId, content } = await lastMessage(conversation);
  return { fork: await conversation.fork({ before: turnId }), message: text ?? (content as MessageContent) };
}
