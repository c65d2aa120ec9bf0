import type { ComponentChildren } from 'preact';
import { Link } from '../location.tsx';
import { Empty, Failed, Loading } from '../states.tsx';
import { Action } from '../submission.tsx';
import { Exact, Prose, titleOf } from '../text.tsx';
import { isOpen, type Queue } from './queue.ts';

interface Props<Item> {
  queue: Queue<Item>;
  search: string;
  selected: string | null;
  empty: { title: string; text: string };
  describe(item: Item): { href: string; summary: string; who: string; when: ComponentChildren };
}

interface RowProps {
  href: string;
  tool: string;
  summary: string;
  who: string;
  date?: string;
  current: boolean;
  finished?: boolean;
  /** Stands beside the title. */
  children: ComponentChildren;
}

export const ListRow = ({ href, tool, summary, who, date, current, finished, children }: RowProps) => (
  <li>
    <Link href={href} class={finished ? 'row finished' : 'row'} current={current}>
      <strong>{titleOf(tool)}</strong>
      <span class="when">{children}</span>
      <span class="summary">
        <Prose text={summary.slice(0, 300)} />
      </span>
      <span class="who">
        {date && `${date} · `}
        <Exact text={who} />
      </span>
    </Link>
  </li>
);

export function QueueList<Item extends { id: string; tool: string }>({
  queue,
  search,
  selected,
  empty,
  describe,
}: Props<Item>) {
  const { rows, error, refresh, more, open, matching, waiting, isCounted } = queue;
  if (!rows) return error ? <Failed error={error} retry={refresh} /> : <Loading />;
  if (rows.length === 0 && search) return <Empty title="Nothing that waits matches" />;
  if (rows.length === 0 && !more) {
    return (
      <Empty title={empty.title}>
        <p>{empty.text}</p>
      </Empty>
    );
  }
  return (
    <>
      <div class="list-head">
        <span role="status">
          {search && `${matching.toLocaleString()} of `}
          {waiting.toLocaleString()}
          {more && !isCounted && '+'} waiting
        </span>
        <span>
          {more && (
            <Action class="link" run={queue.showMore}>
              Show more
            </Action>
          )}
          <Action class="link" off={open === rows.length} run={queue.clear}>
            Clear finished
          </Action>
        </span>
      </div>
      <ul class="rows">
        {rows.map((row) => {
          const { when, ...rest } = describe(row.item);
          const { id, tool } = row.item;
          return (
            <ListRow key={id} {...rest} tool={tool} finished={!isOpen(row)} current={id === selected}>
              {isOpen(row) ? when : (row.done ?? 'No longer waiting')}
            </ListRow>
          );
        })}
      </ul>
    </>
  );
}
