import type { Approver } from '../../../../contract/user.ts';
import type { HandOff } from '../../../../contract/waking.ts';
import { getIfThere, route } from '../../api.ts';

export interface HandedOff {
  id: string;
  agent: string;
  user: Approver;
  handOff: HandOff;
}

export interface Message {
  role: 'user' | 'assistant' | 'staff';
  text: string;
  attachments?: unknown[];
  guarded?: 'replaced' | 'blocked' | 'pending';
  at: string;
}

export interface Thread {
  /** As it was last seen. Absent if it never was with the user. */
  conversation?: HandedOff;
  messages: Message[];
  isOver: boolean;
  /** The first `count` messages are those up to `cursor`, and will not change. */
  settled?: { cursor: string; count: number };
}

type Page = HandedOff & { cursor: number; messages: Message[]; nextCursor?: string };

/** Reads only what is new. A message that the guards have yet to see is read again until they have. */
export async function readThread(id: string, last: Thread | undefined): Promise<Thread> {
  const messages = last?.messages.slice(0, last.settled?.count ?? 0) ?? [];
  for (let cursor = last?.settled?.cursor ?? ''; ; ) {
    const page = await getIfThere<Page>(route`v1/hand-offs/${id}?cursor=${cursor}`);
    if (!page) return { messages, ...last, isOver: true };
    messages.push(...page.messages);
    if (page.nextCursor) {
      cursor = page.nextCursor;
      continue;
    }
    const isSettled = messages.every(({ guarded }) => guarded !== 'pending');
    const settled = isSettled ? { cursor: String(page.cursor), count: messages.length } : last?.settled;
    return { conversation: page, messages, isOver: false, settled };
  }
}
