import { useEffect, useState } from 'preact/hooks';
import type { Approval, DecisionResult } from '../../../contract/approvals.ts';
import type { UnknownWrite } from '../../../contract/writes.ts';
import { type Me, route } from '../api.ts';
import { Link, navigate, useQuery } from '../location.tsx';
import { Empty, Loading, Stale } from '../states.tsx';
import { TimeAgo, TimeLeft } from '../time.tsx';
import { ApprovalDetail } from './approval-detail.tsx';
import { requesterName } from './approval-progress.ts';
import { Finder } from './finder.tsx';
import { PastApprovals, PastWrites } from './history-list.tsx';
import { PastApprovalDetail, PastWriteDetail } from './past-detail.tsx';
import { isOpen, useQueue } from './queue.ts';
import { QueueList } from './queue-list.tsx';
import { WriteDetail } from './write-detail.tsx';

const DONE = {
  pending: 'You approved',
  approved: 'Approved',
  denied: 'Denied',
  replaced: 'Edited',
  expired: 'Expired',
  withdrawn: 'Withdrawn',
};

const listHref = (writes: boolean, history: boolean): string =>
  history ? `inbox?history${writes ? '&write' : ''}` : `inbox${writes ? '?write' : ''}`;

export function Inbox({ me }: { me: Me }) {
  const query = useQuery();
  const showWrites = me.operator && query.has('write');
  const selected = query.get(showWrites ? 'write' : 'approval')?.trim() || null;
  const inHistory = me.hasRecord === true && query.has('history');
  const [search, setSearch] = useState('');
  const approvals = useQueue<Approval>({
    path: 'v1/approvals',
    field: 'approvals',
    enabled: true,
    search: showWrites || inHistory ? '' : search,
    orderBy: ({ expiresAt }) => expiresAt,
  });
  const writes = useQueue<UnknownWrite>({
    path: 'v1/unknown-writes',
    field: 'unknownWrites',
    enabled: me.operator,
    search: showWrites && !inHistory ? search : '',
    orderBy: ({ since }) => since,
  });
  const queue = showWrites ? writes : approvals;

  const waiting = approvals.waiting + writes.waiting;
  useEffect(() => {
    document.title = `${waiting ? `(${waiting}) ` : ''}Inbox · Steadyhand`;
  }, [waiting]);

  function decided(id: string, { status, outcome, replacedBy }: DecisionResult) {
    if (status === 'recorded' && outcome) approvals.finish(id, DONE[outcome]);
    approvals.refresh();
    // The user may have moved on while the edit was checked.
    const stillOpen = new URLSearchParams(location.search).get('approval')?.trim() === id;
    if (replacedBy && stillOpen) navigate(route`inbox?approval=${replacedBy}&edited`, { replace: true });
  }

  function list() {
    const Past = showWrites ? PastWrites : PastApprovals;
    if (inHistory) return <Past key={search} me={me} search={search} selected={selected} />;
    return showWrites ? (
      <QueueList
        queue={writes}
        search={search}
        selected={selected}
        empty={{ title: 'No unknown writes', text: 'A write whose outcome nobody knows will appear here.' }}
        describe={({ id, input, conversationId, since }) => ({
          href: route`inbox?write=${id}`,
          summary: JSON.stringify(input ?? null),
          who: conversationId,
          when: <TimeAgo at={since} />,
        })}
      />
    ) : (
      <QueueList
        queue={approvals}
        search={search}
        selected={selected}
        empty={{ title: 'Nothing is waiting for you', text: 'New requests appear here by themselves.' }}
        describe={({ id, preview, input, requester, expiresAt }) => ({
          href: route`inbox?approval=${id}`,
          summary: preview ?? JSON.stringify(input ?? null),
          who: requesterName({ requester }, me.user),
          when: <TimeLeft until={expiresAt} />,
        })}
      />
    );
  }

  function pastDetail(id: string) {
    const Detail = showWrites ? PastWriteDetail : PastApprovalDetail;
    return (
      <Detail key={id} id={id} me={me}>
        <Empty title={showWrites ? 'This write is not in the list' : 'This request is not in your history'} />
      </Detail>
    );
  }

  function detail(id: string) {
    if (inHistory) return pastDetail(id);
    if (!showWrites) {
      // The record's copy has its secrets masked and may be behind, so nobody decides on it.
      const known = me.hasRecord ? undefined : approvals.rows?.find(({ item }) => item.id === id)?.item;
      return (
        <ApprovalDetail
          key={id}
          id={id}
          me={me}
          known={known}
          expected={query.has('edited')}
          onDecided={(result) => decided(id, result)}
        />
      );
    }
    if (!writes.rows) return <Loading />;
    const row = writes.rows.find(({ item }) => item.id === id);
    if (!row) return me.hasRecord ? pastDetail(id) : <Empty title="This write is not in the list" />;
    return (
      <WriteDetail
        key={id}
        write={row.item}
        me={me}
        gone={!isOpen(row)}
        onSettled={() => writes.finish(id, 'Settled')}
      />
    );
  }

  return (
    <main class={selected ? 'inbox has-selection' : 'inbox'}>
      <div class="list-pane">
        <h1>Inbox</h1>
        {me.operator && (
          <nav class="tabs" aria-label="Inbox">
            <Link href={listHref(false, inHistory)} current={!showWrites}>
              Approvals <span class="count">{approvals.waiting.toLocaleString()}</span>
            </Link>
            <Link href={listHref(true, inHistory)} current={showWrites}>
              Unknown writes <span class="count">{writes.waiting.toLocaleString()}</span>
            </Link>
          </nav>
        )}
        {me.hasRecord && (
          <Finder
            waiting={listHref(showWrites, false)}
            history={listHref(showWrites, true)}
            inHistory={inHistory}
            onSearch={setSearch}
          />
        )}
        {list()}
      </div>
      <div class="detail-pane">
        {selected && (
          <Link class="back" href={listHref(showWrites, inHistory)}>
            ← Back to the list
          </Link>
        )}
        {selected
          ? detail(selected)
          : !inHistory && queue.open > 0 && <p class="state">Choose one from the list to review it.</p>}
      </div>
      {queue.rows && <Stale error={queue.error} />}
    </main>
  );
}
