import type { ComponentChildren } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { hasStatus, type Me, post, route } from '../api.ts';
import { product } from '../branding.ts';
import { navigate } from '../location.tsx';
import { Empty, Loading } from '../states.tsx';
import { titleOf } from '../text.tsx';
import { Composer } from './composer.tsx';
import { ChatContext, type OpenChat } from './context.ts';
import { focusComposer } from './focus.ts';
import { NewChat } from './items/notice.tsx';
import { Log } from './log.tsx';
import { useTimeline } from './state/event-stream.ts';
import { type FileData, filesOfMessage } from './state/files.ts';
import type { Draft, Outbox } from './state/outbox.ts';
import { useHasLasted } from './state/pause.ts';
import { usePending } from './state/pending.ts';
import { useStored } from './state/stored.ts';
import { useSubAgents } from './state/sub-agents.ts';
import { type Summary, useSummary } from './state/summary.ts';
import { closingOf } from './words/endings.ts';

interface Props {
  me: Me;
  id: string | undefined;
  isDevelopment: boolean;
  outbox: Outbox;
  /** The button that opens the list on a small screen. */
  menu: ComponentChildren;
  onSummary(summary: Summary): void;
}

const UNAVAILABLE_MS = 4_000;
const OFFLINE_MS = 1_500;

function Greeting({ agents, agent, choose }: { agents: string[]; agent?: string; choose(agent: string): void }) {
  return (
    <div class="state greeting">
      <img src="assets/icon.svg" alt="" width={44} height={44} />
      <h2>{product.greeting ?? 'How can we help?'}</h2>
      <p>You are writing to an AI assistant, which can make mistakes.</p>
      {agents.length > 1 && (
        <label>
          Chat with
          <select value={agent} onChange={(event) => choose(event.currentTarget.value)}>
            {agents.map((name) => (
              <option key={name} value={name}>
                {titleOf(name)}
              </option>
            ))}
          </select>
        </label>
      )}
    </div>
  );
}

const isSame = (one: Draft, other: Draft): boolean =>
  one.text === other.text &&
  one.files.length === other.files.length &&
  one.files.every(({ data }, index) => data === other.files[index]?.data);

export function Conversation({ me, id, isDevelopment, outbox, menu, onSummary }: Props) {
  const { timeline, error } = useTimeline(id);
  const { items, settlements } = useSubAgents(id, timeline);
  const { summary, isEmpty, isMissing } = useSummary(id, timeline);
  const pending = usePending(outbox, id, timeline);
  const [agent, setAgent] = useState(me.agents[0]);
  const [text, setText] = useStored(me.user, `text:${id ?? ''}`, '');
  const [files, setFiles] = useStored<FileData[]>(me.user, `files:${id ?? ''}`, []);
  const [sent, setSent] = useState(0);
  const { turns, closed, isWithStaff, cursor } = timeline;
  const isLoading = id !== undefined && items.length === 0 && !isEmpty && !closed && !isMissing;
  const isUnavailable = useHasLasted(isLoading, UNAVAILABLE_MS) && isLoading;
  const isCutOff = !!error && !hasStatus(error, 401) && !isLoading && !isMissing;
  const isOffline = useHasLasted(isCutOff, OFFLINE_MS) && isCutOff;

  useEffect(() => {
    if (summary) onSummary(summary);
    document.title = `${summary?.title ?? 'Chat'} · ${product.name}`;
  }, [summary?.id, summary?.title]);

  function send(draft: Draft): boolean {
    setSent((count) => count + 1);
    if (pending.some((one) => !one.failure && isSame(one, draft))) return false;
    outbox.add(draft, { conversationId: id, agent, cursor });
    return true;
  }

  const chat: OpenChat = {
    id,
    isDevelopment,
    settlements,
    isBusy: timeline.running !== undefined,
    canBranch: turns.length === 0 && pending.length === 0 && !isWithStaff,
    say(words) {
      send({ text: words, files: [] });
      focusComposer();
    },
    takeBack(message) {
      outbox.remove(message.key);
      setText((typed) => [message.text, typed].filter(Boolean).join('\n\n'));
      setFiles((held) => [...message.files, ...held]);
      focusComposer();
    },
    async branch({ turnId, cursor: at, attachments }, words, headers) {
      const kept = attachments.length > 0 ? await filesOfMessage(id ?? '', at) : [];
      const point = { before: turnId, withdraw: true };
      const fork = await post<{ id: string }>(route`v1/conversations/${id ?? ''}/fork`, point, headers);
      const draft = { text: words, files: kept.filter((file): file is FileData => file.data !== undefined) };
      outbox.add(draft, { conversationId: fork.id, cursor: 0 });
      navigate(route`chat?conversation=${fork.id}`);
    },
  };

  function body() {
    if (isMissing) {
      return (
        <Empty title="This chat was not found">
          <p>It may be someone else’s, or it has been removed.</p>
          <NewChat class="primary" />
        </Empty>
      );
    }
    if (items.length > 0 || pending.length > 0) return <Log {...{ timeline, items, pending, sent }} />;
    if (isLoading) return isUnavailable ? <div class="state" /> : <Loading />;
    if (closed) return <div class="state" />;
    return <Greeting agents={id === undefined ? me.agents : []} agent={agent} choose={setAgent} />;
  }

  return (
    <main class="conversation">
      <header>
        {menu}
        <h1 class="one-line" dir="auto">
          {summary?.title ?? (id === undefined ? 'New chat' : 'Chat')}
        </h1>
        {summary && me.temporalUiUrl && (isDevelopment || me.operator) && (
          <a class="workflow" href={me.temporalUiUrl + encodeURIComponent(summary.id)} target="_blank" rel="noreferrer">
            Open in Temporal
          </a>
        )}
      </header>
      <div class="connection" role="status">
        {isUnavailable && <p>This chat is unavailable at the moment. Nothing is lost, and it will appear by itself.</p>}
        {isOffline && <p>The connection was lost. Reconnecting…</p>}
      </div>
      <ChatContext.Provider value={chat}>{body()}</ChatContext.Provider>
      {closed && (
        <p class="ended" role="status">
          {closingOf(closed)} <NewChat class="primary" />
        </p>
      )}
      {!closed && !isMissing && (
        <Composer
          {...{ text, files, setText, setFiles, isWithStaff, send }}
          stop={turns.length > 0 ? () => post(route`v1/conversations/${id ?? ''}/interrupt`) : undefined}
        />
      )}
    </main>
  );
}
