import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { useChat } from './context.ts';
import { focusComposer } from './focus.ts';
import { Icon } from './icons.tsx';
import { Call } from './items/call.tsx';
import { Message, PendingMessage, Regenerate } from './items/message.tsx';
import { Notice } from './items/notice.tsx';
import { QuestionCard } from './items/question-card.tsx';
import { Reply, StaffMessage } from './items/reply.tsx';
import { awaitsApproval, type Item } from './state/items.ts';
import type { Outgoing } from './state/outbox.ts';
import { useHasLasted } from './state/pause.ts';
import type { Timeline } from './state/timeline.ts';
import { TROUBLE } from './words/endings.ts';

const NEAR_END_PX = 48;
const SLOW_MS = 45_000;

/** Keeps the end in view as it grows, until the user scrolls up. A change of `sent` brings it back. */
function Following({ sent, children }: { sent: number; children: ComponentChildren }) {
  const pane = useRef<HTMLDivElement>(null);
  const view = useRef({ follows: true, top: 0 });
  const [isAway, setAway] = useState(false);
  const toEnd = () => pane.current?.scrollTo({ top: pane.current.scrollHeight });
  function follow() {
    view.current.follows = true;
    setAway(false);
    toEnd();
  }
  useLayoutEffect(follow, [sent]);
  useLayoutEffect(() => {
    // The pane itself shrinks when a phone's keyboard comes up.
    const observer = new ResizeObserver(() => view.current.follows && toEnd());
    for (const box of [pane.current, pane.current?.firstElementChild]) if (box) observer.observe(box);
    return () => observer.disconnect();
  }, []);

  function onScroll({ scrollHeight, scrollTop: top, clientHeight }: HTMLElement) {
    // The end can have moved on since the scroll that this event is for, so only a move upwards counts as leaving.
    const follows =
      scrollHeight - top - clientHeight < NEAR_END_PX || (view.current.follows && top >= view.current.top);
    view.current = { follows, top };
    setAway(!follows);
  }

  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard can scroll only what it can reach
    <div class="log-pane" ref={pane} tabIndex={0} onScroll={(event) => onScroll(event.currentTarget)}>
      <div>{children}</div>
      {isAway && (
        <button
          type="button"
          class="icon to-end"
          aria-label="Go to the latest message"
          onClick={() => {
            follow();
            focusComposer();
          }}
        >
          <Icon name="down" />
        </button>
      )}
    </div>
  );
}

function ChatItem({ item, isLatest }: { item: Item; isLatest: boolean }) {
  switch (item.kind) {
    case 'message':
      return <Message message={item} />;
    case 'reply':
      return <Reply {...item} />;
    case 'call':
      return <Call call={item} />;
    case 'question':
      return <QuestionCard {...item} />;
    case 'staff':
      return <StaffMessage text={item.text} />;
    case 'notice':
      return <Notice notice={item} isLatest={isLatest} />;
  }
}

/** The turn waits for a person or a job, and the item says so itself. */
const holdsTurn = (item: Item): boolean =>
  item.kind === 'question'
    ? !item.isOver
    : item.kind === 'call' && awaitsApproval(item) && !item.asked?.approval.background;

function Activity({ timeline: { turns, trouble, partial, cursor }, items }: { timeline: Timeline; items: Item[] }) {
  const isWorking = turns.length > 0 && !partial.text && !items.some(holdsTurn);
  const isSlow = useHasLasted(isWorking && `${cursor}:${partial.thinking.length}`, SLOW_MS) && isWorking;
  const why = trouble ?? (isSlow && 'slow');
  return (
    <div role="status">
      {(why || isWorking) && (
        <p class={why ? 'working trouble' : 'working'}>
          <span class="spinner" /> {why ? TROUBLE[why] : 'Working…'}
        </p>
      )}
    </div>
  );
}

/** The message that the last answer was to, if the chat ends with that answer. */
function lastAnswered(items: Item[]) {
  const last = items.at(-1);
  if (last?.kind !== 'reply') return undefined;
  return items
    .filter((item) => item.kind === 'message')
    .findLast((one) => one.turnId === last.turnId && !one.isBlocked);
}

export function Log(props: { timeline: Timeline; items: Item[]; pending: Outgoing[]; sent: number }) {
  const { timeline, items, pending, sent } = props;
  const { partial, closed } = timeline;
  const { canBranch } = useChat();
  const answered = canBranch && lastAnswered(items);
  const latest = pending.length === 0 && !closed ? items.at(-1) : undefined;
  return (
    <Following sent={sent}>
      <div class="log" role="log" aria-label="Conversation">
        {items.map((item) => (
          <ChatItem key={item.key} item={item} isLatest={item === latest} />
        ))}
      </div>
      {/* Outside the log, so that a screen reader hears each reply once, when it is whole. */}
      <div class="log live">
        {(partial.text || partial.thinking) && <Reply {...partial} />}
        {answered && <Regenerate key={answered.key} message={answered} />}
        {pending.map((message) => (
          <PendingMessage key={message.key} message={message} />
        ))}
        <Activity timeline={timeline} items={items} />
      </div>
    </Following>
  );
}
