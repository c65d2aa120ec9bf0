import { useEffect } from 'preact/hooks';
import type { Approval, DecisionResult } from '../../contract/approvals.ts';
import type { UnknownWrite } from '../../contract/writes.ts';
import { type Me, route } from './api.ts';
import { ApprovalDetail } from './approval-detail.tsx';
import { requesterName } from './approval-progress.ts';
import { Link, navigate, useQuery } from './location.tsx';
import { isOpen, useQueue } from './queue.ts';
import { QueueList } from './queue-list.tsx';
import { Empty, Loading, Stale } from './states.tsx';
import { TimeAgo, TimeLeft } from './time.tsx';
import { WriteDetail } from './write-detail.tsx';

const DONE = {
  pending: 'You approved',
  approved: 'Approved',
  denied: 'Denied',
  replaced: 'Edited',
  expired: 'Expired',
  withdrawn: 'Withdrawn',
};

export function Inbox({ me }: { me: Me }) {
  const query = useQuery();
  const showWrites = me.operator && query.has('write');
  const selected = query.get(showWrites ? 'write' : 'approval')?.trim() || null;
  const approvals = useQueue<Approval>({
    path: 'v1/approvals',
    field: 'approvals',
    enabled: true,
    orderBy: ({ expiresAt }) => expiresAt,
  });
  const writes = useQueue<UnknownWrite>({
    path: 'v1/unknown-writes',
    field: 'unknownWrites',
    enabled: me.operator,
    orderBy: ({ since }) => since,
  });
  const queue = showWrites ? writes : approvals;

  const waiting = approvals.open + writes.open;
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

  function detail(id: string) {
    if (!showWrites) {
      const known = approvals.rows?.find(({ item }) => item.id === id)?.item;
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
    if (!row) return <Empty title="This write is not in the list" />;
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
            <Link href="inbox" current={!showWrites}>
              Approvals <span class="count">{approvals.open}</span>
            </Link>
            <Link href="inbox?write" current={showWrites}>
              Unknown writes <span class="count">{writes.open}</span>
            </Link>
          </nav>
        )}
        {showWrites ? (
          <QueueList
            queue={writes}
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
            selected={selected}
            empty={{ title: 'Nothing is waiting for you', text: 'New requests appear here by themselves.' }}
            describe={({ id, preview, input, requester, expiresAt }) => ({
              href: route`inbox?approval=${id}`,
              summary: preview ?? JSON.stringify(input ?? null),
              who: requesterName({ requester }, me.user),
              when: <TimeLeft until={expiresAt} />,
            })}
          />
        )}
      </div>
      <div class="detail-pane">
        {selected && (
          <Link class="back" href={showWrites ? 'inbox?write' : 'inbox'}>
            ← Back to the list
          </Link>
        )}
        {selected ? detail(selected) : queue.open > 0 && <p class="state">Choose one from the list to review it.</p>}
      </div>
      {queue.rows && <Stale error={queue.error} />}
    </main>
  );
}
