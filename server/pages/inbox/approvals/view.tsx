import { useEffect, useState } from 'preact/hooks';
import type { Approval } from '../../../../contract/approvals.ts';
import { route } from '../../api.ts';
import { toolLabel } from '../../branding.ts';
import { dateOf, TimeLeft } from '../../time.tsx';
import { Choice, Finder } from '../lists/finder.tsx';
import { HistoryList } from '../lists/history-list.tsx';
import { useQueue } from '../lists/queue.ts';
import { QueueList } from '../lists/queue-list.tsx';
import type { Row } from '../lists/rows.tsx';
import { type Source, withParameters } from '../lists/source.ts';
import type { ViewProps } from '../lists/view-props.ts';
import { Badge } from '../outcome.tsx';
import { Panes } from '../panes.tsx';
import { nameOf } from '../people.ts';
import { NeedsRecord } from '../waiting-states.tsx';
import { ApprovalDetail } from './detail.tsx';
import { endingOf, type PastApproval, summaryOf } from './endings.ts';
import { useFollowed } from './followed.ts';
import { approvalIn } from './standing.ts';

export const APPROVALS: Source = { path: 'v1/approvals', field: 'approvals', parameters: { counted: 'true' } };
const HISTORY: Source = { path: 'v1/history/approvals', field: 'approvals' };

const VIEWS = { waiting: 'Waiting', voted: 'You approved', history: 'History' };
type View = keyof typeof VIEWS;

const EMPTY = {
  waiting: { title: 'Nothing is waiting for you', text: 'New requests appear here by themselves.' },
  voted: {
    title: 'Nothing waits for others',
    text: 'A request that you have approved is here until the others decide.',
  },
};

const RESULTS: Record<string, Source['parameters']> = {
  'Any result': {},
  Done: { callOutcome: 'ok,repeat' },
  Failed: { callOutcome: 'error,unavailable' },
  'Was unknown': { callOutcome: 'unknown' },
  'Not run': { callOutcome: 'not_run,rejected,sign_in_required,denied,expired' },
  Denied: { outcome: 'denied' },
  Expired: { outcome: 'expired' },
  Withdrawn: { outcome: 'withdrawn' },
  Replaced: { outcome: 'replaced' },
};

const listHref = (view: View): string => (view === 'waiting' ? 'inbox' : `inbox?${view}`);

const hrefOf = (view: View, id: string): string =>
  view === 'waiting' ? route`inbox?approval=${id}` : route`inbox?${view}&approval=${id}`;

export function Approvals({ me, query, selected, count }: ViewProps) {
  const offered = (Object.keys(VIEWS) as View[]).filter((one) => one !== 'history' || me.hasRecord);
  const view = offered.findLast((one) => query.has(one)) ?? 'waiting';
  const [search, setSearch] = useState('');
  const [tool, setTool] = useState('');
  const [result, setResult] = useState('Any result');
  const [decided, setDecided] = useState('');
  const [pastTools, setPastTools] = useState<string[]>([]);
  const { followed, follow, clear } = useFollowed(me.user, selected);
  const filters = view === 'history' ? {} : { search, tool, voted: view === 'voted' ? 'true' : '' };
  const queue = useQueue<Approval>({
    source: withParameters(APPROVALS, filters),
    timeOf: ({ expiresAt }) => expiresAt,
    keeps: (id) => id === selected || followed.has(id),
  });
  useEffect(() => {
    if (selected && followed.has(selected)) queue.refresh();
  }, [followed.has(selected ?? '')]);

  const rowOf = (one: Approval) => ({
    id: one.id,
    href: hrefOf(view, one.id),
    title: toolLabel(one.tool),
    summary: summaryOf(one),
    who: nameOf(one.requester, me.user),
  });

  const endedRow = (one: PastApproval): Row => ({ ...rowOf(one), status: <Badge ending={endingOf(one, me.user)} /> });

  function waitingRow(one: Approval): Row {
    const news = approvalIn(followed.get(one.id) ?? {}, one.id);
    if (news && (news.outcome !== 'pending' || view === 'waiting')) return { ...endedRow(news), isFinished: true };
    return { ...rowOf(one), status: <TimeLeft until={one.expiresAt} /> };
  }

  const met = view === 'history' ? [...pastTools, ...Object.keys(me.toolLabels ?? {})] : (queue.listing?.tools ?? []);
  const tools = [...new Set([...count.tools, ...met, tool])];
  const list = (
    <>
      <Finder
        views={offered.map((one) => ({ label: VIEWS[one], href: listHref(one), isCurrent: one === view }))}
        onSearch={setSearch}
      >
        <Choice
          label="Tool"
          value={tool}
          options={[
            ['', 'All tools'],
            ...tools
              .filter(Boolean)
              .sort()
              .map((one) => [one, toolLabel(one)] as const),
          ]}
          onChoose={setTool}
        />
        {view === 'history' && (
          <>
            <Choice
              label="Result"
              value={result}
              options={Object.keys(RESULTS).map((one) => [one, one])}
              onChoose={setResult}
            />
            <Choice
              label="Decided by"
              value={decided}
              options={[
                ['', 'By anyone'],
                ['true', 'By you'],
              ]}
              onChoose={setDecided}
            />
          </>
        )}
      </Finder>
      {view === 'history' ? (
        <HistoryList<PastApproval>
          source={withParameters(HISTORY, { search, tool, decided, ...RESULTS[result] })}
          selected={selected}
          describe={(one) => ({
            ...endedRow(one),
            date: dateOf(one.settledAt ?? (one.abandoned ? one.requestedAt : one.expiresAt)),
          })}
          onLoaded={(items) => setPastTools((last) => [...new Set([...last, ...items.map((one) => one.tool)])])}
        />
      ) : (
        <QueueList
          queue={queue}
          count={view === 'waiting' ? count : undefined}
          isFiltered={!!(search || tool)}
          selected={selected}
          empty={EMPTY[view]}
          describe={waitingRow}
          clearFinished={clear}
        />
      )}
      {!me.hasRecord && !!me.user.roles?.length && <NeedsRecord what="A history of past decisions" />}
    </>
  );

  const next = view === 'waiting' ? queue.rows.find(({ id }) => id !== selected && !followed.has(id)) : undefined;
  return (
    <Panes
      title="Approvals"
      listHref={listHref(view)}
      selected={selected}
      list={list}
      hint="Choose a request to review it."
    >
      {selected && (
        <ApprovalDetail
          key={selected}
          id={selected}
          me={me}
          isPast={view === 'history'}
          arrival={(['edited', 'moved'] as const).find((one) => query.has(one))}
          next={next && hrefOf(view, next.id)}
          onNews={(standing) => view !== 'history' && follow(selected, standing)}
        />
      )}
    </Panes>
  );
}
