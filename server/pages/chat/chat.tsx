import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { get, hasStatus, type Me, post, route } from '../api.ts';
import { WorkflowLink } from '../inbox/detail-head.tsx';
import { navigate, useQuery } from '../location.tsx';
import { usePolling } from '../polling.ts';
import { Empty, Loading, Stale } from '../states.tsx';
import { Action, Reported, useSubmission } from '../submission.tsx';
import { ChatItem, Reply } from './chat-items.tsx';
import { useTimeline } from './event-stream.ts';
import { holdsTurn, type Timeline } from './timeline.ts';

function Log({ timeline: { items, partial, turns } }: { timeline: Timeline }) {
  const pane = useRef<HTMLDivElement>(null);
  const atEnd = useRef(true);
  useLayoutEffect(() => {
    const follow = () => atEnd.current && pane.current?.scrollTo({ top: pane.current.scrollHeight });
    follow();
    // A phone's keyboard would otherwise cover the latest message.
    addEventListener('resize', follow);
    return () => removeEventListener('resize', follow);
  });
  const waiting = items.some(holdsTurn);
  return (
    <div
      class="log-pane"
      ref={pane}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        atEnd.current = scrollHeight - scrollTop - clientHeight < 48;
      }}
    >
      <div class="log" role="log" aria-label="Conversation">
        {items.map((item) => (
          <ChatItem key={item.key} item={item} />
        ))}
      </div>
      {/* Outside the log, so that a screen reader hears each reply once, when it is whole. */}
      <div class="log partial">
        <Reply {...partial} />
        {turns.length > 0 && !waiting && !partial.text && (
          <p class="working">
            <span class="spinner" /> Working…
          </p>
        )}
      </div>
    </div>
  );
}

function Composer(props: {
  working: boolean;
  send(text: string, headers: Record<string, string>): Promise<void>;
  stop(): Promise<unknown>;
}) {
  const [text, setText] = useState('');
  const field = useRef<HTMLTextAreaElement>(null);
  const { busy, report, submit } = useSubmission();
  useLayoutEffect(() => field.current?.focus(), []);

  function send() {
    const typed = field.current?.value ?? '';
    if (!typed.trim()) return;
    void submit({ typed }, async (headers) => {
      await props.send(typed.trim(), headers);
      // Keeps whatever was typed while the message was on its way.
      setText((now) => (now.startsWith(typed) ? now.slice(typed.length) : now));
      return undefined;
    });
  }

  return (
    <div class="composer">
      <Reported report={report} />
      <textarea
        ref={field}
        aria-label="Message"
        placeholder="Write a message"
        rows={1}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
        onKeyDown={(event) => {
          if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
          event.preventDefault();
          send();
        }}
      />
      <Action class="primary" off={busy || !text.trim()} run={send}>
        Send
      </Action>
      <Action off={busy || !props.working} run={() => submit({}, () => props.stop().then(() => undefined))}>
        Stop
      </Action>
    </div>
  );
}

function Conversation({ me, id, onStarted }: { me: Me; id: string | undefined; onStarted(id: string): void }) {
  const [agent, setAgent] = useState(id ? undefined : me.agents[0]);
  const { timeline, connected, error } = useTimeline(id);
  const missing = hasStatus(error, 400, 404);
  usePolling({
    key: id,
    everyMs: 60_000,
    load: async () => (id && !missing ? get<{ agent: string }>(route`v1/conversations/${id}?limit=1`) : undefined),
    use: (found) => found && setAgent(found.agent),
  });

  async function send(text: string, headers: Record<string, string>) {
    const target = id ?? (await post<{ id: string }>('v1/conversations', { agent }, headers)).id;
    if (!id) onStarted(target);
    await post(route`v1/conversations/${target}/messages`, { text, whenBusy: 'steer' }, headers);
  }

  function body() {
    if (missing) {
      return (
        <Empty title="This conversation was not found">
          <p>It may be someone else’s, or it has been removed.</p>
        </Empty>
      );
    }
    if (id && timeline.items.length > 0) return <Log timeline={timeline} />;
    if (id && !connected) return <Loading />;
    return (
      <Empty title="Start the conversation">
        <p>Tool calls and anything that needs your confirmation appear here as they happen.</p>
      </Empty>
    );
  }

  return (
    <main class="chat">
      <header>
        <h1 class="one-line">{!id && me.agents.length > 1 ? 'Chat with' : (agent ?? 'Chat')}</h1>
        {!id && me.agents.length > 1 && (
          <select aria-label="Agent" value={agent} onChange={(event) => setAgent(event.currentTarget.value)}>
            {me.agents.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        )}
        {id && (
          <div class="tools">
            {!missing && <WorkflowLink me={me} id={id} />}
            <a class="button quiet" href="chat">
              New chat
            </a>
          </div>
        )}
      </header>
      {body()}
      {!missing && !timeline.closed && (
        <Composer
          working={timeline.turns.length > 0}
          send={send}
          stop={() => post(route`v1/conversations/${id ?? ''}/interrupt`)}
        />
      )}
      {!missing && <Stale error={error} />}
    </main>
  );
}

export function Chat({ me }: { me: Me }) {
  const id = useQuery().get('conversation')?.trim() || undefined;
  if (!id && me.agents.length === 0) {
    return (
      <main>
        <Empty title="This server offers no agent to chat with" />
      </main>
    );
  }
  // Replacing the history entry means that the id changes only once, from none, in the life of the page.
  const started = (made: string) => navigate(route`chat?conversation=${made}`, { replace: true });
  return <Conversation me={me} id={id} onStarted={started} />;
}
