// Staff see what the user sees, and what staff have to tell one another. They never read what a guard removed.
import type { Conversation } from '../../client/conversation.ts';
import type { AttachedFile } from '../../client/events/attachments.ts';
import { originOf } from '../../client/events/cursors.ts';
import type { ConversationEvent } from '../../client/events/events.ts';
import type { ConversationState } from '../../contract/conversations.ts';
import * as schemas from '../http/schemas.ts';
import type { Reveal } from '../options.ts';
import { type FrontEndEvent, withoutHidden } from './front-end-view.ts';

type MessageEvent = Extract<ConversationEvent, { type: 'message' }>;

/** `state` is the one in which the member of staff was found to have the conversation. */
interface Reading {
  chat: Pick<Conversation, 'events'>;
  state: Pick<ConversationState, 'cursor' | 'unguarded'>;
  after: number;
  signal?: AbortSignal;
}

/** Guards check a file's name too, and the message keeps the one that they were given. */
export const withoutFileNames = <Said extends { attachments?: AttachedFile[] }>(said: Said): Said =>
  said.attachments ? { ...said, attachments: said.attachments.map(({ name: _name, ...file }) => file) } : said;

function shownToStaff(event: ConversationEvent, reveal: Reveal): object | undefined {
  if (event.type === 'handed_off' || event.type === 'staff_message') return event;
  return event.type === 'handed_back' ? { ...event, expired: !event.by } : withoutHidden(event, reveal);
}

async function pastVerdicts({ chat, state, after, signal }: Reading): Promise<Map<string, string>> {
  const verdicts = new Map<string, string>();
  for await (const event of chat.events({ after, until: state.cursor, signal })) {
    if (event.type === 'message_guarded') verdicts.set(event.turnId, event.text ?? '');
  }
  return verdicts;
}

/** While staff have a conversation, a message's turn ends as soon as the guards have seen it. */
async function awaitVerdict({ chat, state, signal }: Reading, { turnId, text, cursor }: MessageEvent): Promise<string> {
  for await (const event of chat.events({ after: cursor, signal })) {
    if (event.type === 'start_over') break;
    if (event.type === 'message_guarded' && event.turnId === turnId) return event.text ?? '';
    if (event.type !== 'turn_finished' || ![event.turnId, ...(event.joined ?? [])].includes(turnId)) continue;
    // A turn that is interrupted before the conversation has opened runs no guards.
    return event.result.status === 'interrupted' && state.unguarded?.includes(turnId) ? '' : text;
  }
  return '';
}

/** Ends when the hand-off does, or may have, so that the viewer must be let in again. */
export async function* forStaff(reading: Reading, reveal: Reveal = {}): AsyncGenerator<FrontEndEvent> {
  const { chat, state, after, signal } = reading;
  const verdicts = await pastVerdicts(reading);
  for await (const event of chat.events({ after, signal })) {
    const { type, cursor = state.cursor } = event;
    const isNew = cursor > state.cursor;
    if (originOf(cursor) !== originOf(state.cursor) || (isNew && type === 'handed_off')) return;
    const shown = shownToStaff(event, reveal);
    if (event.type === 'message') {
      const isJudged = !isNew && !state.unguarded?.includes(event.turnId);
      const text = isJudged ? (verdicts.get(event.turnId) ?? event.text) : await awaitVerdict(reading, event);
      yield schemas.event.parse({ ...withoutFileNames(event), text });
    } else if (shown) {
      yield schemas.event.parse(shown);
    }
    if (isNew && (type === 'handed_back' || type === 'closed')) return;
  }
}
