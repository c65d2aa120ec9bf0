import { useState } from 'preact/hooks';
import { type Listing, list, route } from '../api.ts';
import { Link } from '../location.tsx';
import { usePolling } from '../polling.ts';
import { dateOf } from '../time.tsx';
import type { Summary } from './state/summary.ts';

const STATUSES: Record<string, string> = {
  awaiting_approval: 'Awaiting approval',
  waiting: 'Waiting',
  handed_off: 'With our team',
  needs_attention: 'Being checked',
  closed: 'Ended',
};

function whenOf(at: string): string {
  const [date, today] = [new Date(at), new Date()];
  const time = date.toLocaleTimeString(undefined, { timeStyle: 'short' });
  if (date.toDateString() === today.toDateString()) return `Today, ${time}`;
  today.setDate(today.getDate() - 1);
  if (date.toDateString() === today.toDateString()) return `Yesterday, ${time}`;
  return date.toLocaleDateString(undefined, { dateStyle: 'medium' });
}

function Row({ chat, isOpen }: { chat: Summary; isOpen: boolean }) {
  const { id, title, updatedAt, status, forkedFrom } = chat;
  // The open chat speaks for itself, and is more up to date than the list.
  const notes = [forkedFrom && 'New version', !isOpen && STATUSES[status]].filter(Boolean);
  return (
    <li>
      <Link href={route`chat?conversation=${id}`} current={isOpen}>
        <bdi class="one-line">{title ?? 'Untitled chat'}</bdi>
        <span class="muted">
          <time dateTime={updatedAt} title={dateOf(updatedAt)}>
            {whenOf(updatedAt)}
          </time>
          {notes.map((note) => ` · ${note}`)}
        </span>
      </Link>
    </li>
  );
}

/** `visited` are the chats that this page has had open. The server's list can take a moment to have a new one. */
export function ConversationList({ openId, visited }: { openId: string | undefined; visited: Summary[] }) {
  const [listing, setListing] = useState<Listing<Summary> | undefined>(undefined);
  const [pages, setPages] = useState(1);
  const { error } = usePolling({
    key: `${pages}:${openId}`,
    everyMs: listing ? 60_000 : 5_000,
    load: () => list<Summary>('v1/conversations', 'conversations', pages),
    use: setListing,
  });
  const chats = new Map(visited.map((one) => [one.id, one]));
  for (const one of listing?.items ?? []) {
    const seen = chats.get(one.id)?.title;
    chats.set(one.id, { ...one, title: one.id === openId ? (seen ?? one.title) : (one.title ?? seen) });
  }
  const sorted = [...chats.values()].sort((one, other) => other.updatedAt.localeCompare(one.updatedAt));
  return (
    <>
      <Link href="chat" class="button">
        New chat
      </Link>
      <ul>
        {sorted.map((chat) => (
          <Row key={chat.id} chat={chat} isOpen={chat.id === openId} />
        ))}
      </ul>
      {listing && sorted.length === 0 && <p class="muted">Your chats will be listed here.</p>}
      {!listing && !!error && <p class="muted">Your earlier chats are unavailable at the moment.</p>}
      {listing?.more && (
        <button type="button" class="quiet" onClick={() => setPages(pages + 1)}>
          Show older chats
        </button>
      )}
    </>
  );
}
