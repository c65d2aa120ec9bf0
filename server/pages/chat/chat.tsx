import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { type Me, route } from '../api.ts';
import { navigate, useQuery } from '../location.tsx';
import { Empty } from '../states.tsx';
import { Conversation } from './conversation.tsx';
import { ConversationList } from './conversation-list.tsx';
import { Icon } from './icons.tsx';
import { useOutbox } from './state/outbox.ts';
import type { Summary } from './state/summary.ts';

const idIn = (query: URLSearchParams) => query.get('conversation')?.trim() || undefined;

/** On a small screen, the list takes the conversation's place while it is open. */
function useDrawer() {
  const [isOpen, setOpen] = useState<boolean | undefined>(undefined);
  const [opener, closer] = [useRef<HTMLButtonElement>(null), useRef<HTMLButtonElement>(null)];
  useLayoutEffect(() => {
    if (isOpen !== undefined) (isOpen ? closer : opener).current?.focus();
  }, [isOpen]);
  useEffect(() => {
    const close = () => setOpen((was) => was && false);
    addEventListener('popstate', close);
    return () => removeEventListener('popstate', close);
  }, []);
  return { isOpen, setOpen, opener, closer };
}

export function Chat({ me, isDevelopment }: { me: Me; isDevelopment: boolean }) {
  const id = idIn(useQuery());
  const [visited, setVisited] = useState<Summary[]>([]);
  const { isOpen, setOpen, opener, closer } = useDrawer();
  // Each chat gets a view of its own, but a new chat keeps its view, with the focus and the draft, when it gets its id.
  const view = useRef({ id, key: 0 });
  if (view.current.id !== id) view.current = { id, key: view.current.key + 1 };
  const outbox = useOutbox(me.user, (started) => {
    if (idIn(new URLSearchParams(location.search)) !== undefined) return;
    view.current.id = started;
    navigate(route`chat?conversation=${started}`, { replace: true });
  });

  if (me.agents.length === 0) {
    return (
      <main>
        <Empty title="There is nobody to chat with here" />
      </main>
    );
  }
  const menu = (
    <button type="button" class="icon menu" aria-label="Your chats" ref={opener} onClick={() => setOpen(true)}>
      <Icon name="list" />
    </button>
  );
  return (
    <div class={isOpen ? 'chat listing' : 'chat'}>
      <nav class="chats" aria-label="Your chats" onKeyDown={({ key }) => key === 'Escape' && setOpen(false)}>
        <button
          type="button"
          class="icon menu"
          aria-label="Back to the chat"
          ref={closer}
          onClick={() => setOpen(false)}
        >
          <Icon name="close" />
        </button>
        <ConversationList openId={id} visited={visited} />
      </nav>
      <Conversation
        key={view.current.key}
        {...{ me, id, isDevelopment, outbox, menu }}
        onSummary={(summary) => setVisited((all) => [...all.filter((one) => one.id !== summary.id), summary])}
      />
    </div>
  );
}
