import type { ComponentChildren } from 'preact';
import { Link } from './location.tsx';
import { isOpen, type Queue } from './queue.ts';
import { Empty, Failed, Loading } from './states.tsx';
import { Action } from './submission.tsx';
import { Exact, Prose, titleOf } from './text.tsx';

interface Props<Item> {
  queue: Queue<Item>;
  selected: string | null;
  empty: { title: string; text: string };
  describe(item: Item): { href: string; summary: string; who: string; when: ComponentChildren };
}

export function QueueList<Item extends { id: string; tool: string }>({
  queue,
  selected,
  empty,
  describe,
}: Props<Item>) {
  const { rows, error, refresh, more, open } = queue;
  if (!rows) return error ? <Failed error={error} retry={refresh} /> : <Loading />;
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
          {open}
          {more && '+'} waiting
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
          const { href, summary, who, when } = describe(row.item);
          return (
            <li key={row.item.id}>
              <Link href={href} class={isOpen(row) ? 'row' : 'row finished'} current={row.item.id === selected}>
                <strong>{titleOf(row.item.tool)}</strong>
                <span class="when">{isOpen(row) ? when : (row.done ?? 'No longer waiting')}</span>
                <span class="summary">
                  <Prose text={summary.slice(0, 300)} />
                </span>
                <span class="who">
                  <Exact text={who} />
                </span>
              </Link>
            </li>
          );
        })}
      </ul>
    </>
  );
}
