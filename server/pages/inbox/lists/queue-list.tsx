import { useEffect } from 'preact/hooks';
import { Empty, Stale } from '../../states.tsx';
import { Action } from '../../submission.tsx';
import { NotLoaded } from '../waiting-states.tsx';
import type { Count } from './count.ts';
import type { Queue } from './queue.ts';
import { type Row, Rows } from './rows.tsx';

interface Props<Item extends { id: string }> {
  queue: Queue<Item>;
  /** The count of this list without its filters, if there is one. */
  count?: Count;
  isFiltered: boolean;
  selected: string | undefined;
  empty: { title: string; text: string };
  describe(item: Item): Row;
  clearFinished(): void;
}

export function QueueList<Item extends { id: string }>(props: Props<Item>) {
  const { queue, count, isFiltered, selected, empty } = props;
  const { listing } = queue;
  useEffect(() => {
    if (listing && !isFiltered) count?.take(listing);
  }, [listing]);
  useEffect(() => {
    if (listing && isFiltered) count?.refresh();
  }, [listing?.total]);

  if (!listing) return <NotLoaded {...queue} />;
  const rows = queue.rows.map(props.describe);
  const { total, items, nextCursor } = listing;
  const tally =
    total === undefined
      ? `${items.length.toLocaleString()} so far, still counting`
      : `${total.toLocaleString()}${isFiltered && count?.text ? ` of ${count.text}` : ''} waiting`;
  return (
    <>
      <div class="list-head">
        <span role="status">{tally}</span>
        {rows.some(({ isFinished, id }) => isFinished && id !== selected) && (
          <Action class="link" run={props.clearFinished}>
            Clear finished
          </Action>
        )}
      </div>
      <Rows rows={rows} selected={selected} />
      {rows.length === 0 && total === 0 && (
        <Empty title={isFiltered ? 'Nothing that waits matches' : empty.title}>
          {!isFiltered && <p>{empty.text}</p>}
        </Empty>
      )}
      {nextCursor && (
        <p class="more">
          <Action run={queue.showMore}>Show more</Action>
        </p>
      )}
      <Stale error={queue.error} />
    </>
  );
}
