import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Me } from '../../api.ts';
import { useLoaded } from '../../polling.ts';
import { Empty, Stale } from '../../states.tsx';
import { Prose } from '../../text.tsx';
import { dateOf, TimeLeft } from '../../time.tsx';
import { DetailHead, Facts } from '../detail-head.tsx';
import { type Ending, Outcome } from '../outcome.tsx';
import { nameOf } from '../people.ts';
import { NotLoaded } from '../waiting-states.tsx';
import { ReplyForm } from './reply-form.tsx';
import { type Message, readThread, type Thread } from './thread.ts';

const SPEAKERS = { user: 'Customer', assistant: 'Agent', staff: 'Staff' };

const GUARDED = {
  pending: 'The guards have yet to check this message.',
  blocked: 'A guard blocked this message.',
  replaced: 'A guard changed this message.',
};

const HANDED_BACK: Ending = {
  label: 'Handed back',
  text: 'You handed this conversation back to the agent.',
  tone: 'good',
};
const GONE: Ending = {
  label: 'Ended',
  text: 'This conversation was handed back, handed on or closed.',
  tone: 'neutral',
};

const NEAR_END_PX = 80;

/** Follows new messages, unless the reader has scrolled up. */
function Messages({ messages }: { messages: Message[] }) {
  const log = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current) log.current?.scrollTo(0, log.current.scrollHeight);
  }, [messages.length]);
  return (
    <div
      class="staff-thread"
      role="log"
      aria-label="Messages"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and holds nothing else that takes the focus
      tabIndex={0}
      ref={log}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        isAtEnd.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
      }}
    >
      {messages.map(({ role, text, attachments, guarded, at }, index) => (
        <div key={index} class={`said by-${role}`}>
          <p class="speaker">
            <strong>{SPEAKERS[role]}</strong> · {dateOf(at)}
          </p>
          <Prose text={text} />
          {attachments && <p class="speaker">Attached files, which staff cannot open: {attachments.length}</p>}
          {guarded && <p class="speaker">{GUARDED[guarded]}</p>}
        </div>
      ))}
      {messages.length === 0 && <p class="muted">Nothing has been said yet.</p>}
    </div>
  );
}

export function HandOffDetail({ id, me, onEnded }: { id: string; me: Me; onEnded(ending: Ending): void }) {
  const pause = (thread?: Thread) => (thread?.isOver ? 10_000 : 2000);
  const { value: thread, ...polling } = useLoaded<Thread>(id, pause, (last) => readThread(id, last));
  const [handedBackSince, setHandedBack] = useState<string | undefined>(undefined);
  const since = thread?.conversation?.handOff.since;
  const ending = since && since === handedBackSince ? HANDED_BACK : thread?.isOver ? GONE : undefined;
  useEffect(() => ending && onEnded(ending), [ending]);

  if (!thread) return <NotLoaded {...polling} />;
  if (!thread.conversation) {
    return (
      <Empty title="This conversation is not with you">
        <p>It has been handed back, or it is for another role.</p>
      </Empty>
    );
  }
  const { user, agent, handOff } = thread.conversation;
  return (
    <article class="detail" aria-label="Conversation">
      <DetailHead title={nameOf(user, me.user)} me={me} conversationId={id} />
      <Outcome ending={ending} attention={!ending} />
      <Facts
        facts={{
          Agent: agent,
          'Handed to': handOff.to.role,
          'Last answered by': handOff.takenBy ? nameOf(handOff.takenBy, me.user) : 'Nobody yet',
          ...(!ending && { 'Back to the agent': <TimeLeft until={handOff.expiresAt} /> }),
        }}
      />
      {handOff.reason && (
        <p class="report neutral">
          <strong>{handOff.by === 'model' ? 'The agent’s reason:' : 'Reason:'}</strong> <Prose text={handOff.reason} />
        </p>
      )}
      <Messages messages={thread.messages} />
      {!ending && <ReplyForm id={id} onSent={polling.refresh} onHandedBack={() => setHandedBack(since)} />}
      <Stale error={polling.error} />
    </article>
  );
}
