import type { ComponentChildren } from 'preact';
import { Link } from '../../location.tsx';
import { Exact, Prose } from '../../text.tsx';

export interface Row {
  id: string;
  href: string;
  title: string;
  /** Stands beside the title: the time left, or how it ended. */
  status: ComponentChildren;
  summary: string;
  who: string;
  date?: string;
  isFinished?: boolean;
}

const STEPS: Record<string, 'previousElementSibling' | 'nextElementSibling'> = {
  ArrowUp: 'previousElementSibling',
  ArrowDown: 'nextElementSibling',
};

function moveFocus(event: KeyboardEvent) {
  const step = STEPS[event.key];
  if (!step) return;
  event.preventDefault();
  (event.target as HTMLElement).closest('li')?.[step]?.querySelector('a')?.focus();
}

export const Rows = ({ rows, selected }: { rows: Row[]; selected: string | undefined }) => (
  <ul class="rows" onKeyDown={moveFocus}>
    {rows.map(({ id, href, title, status, summary, who, date, isFinished }) => (
      <li key={id} data-id={id}>
        <Link href={href} class={isFinished ? 'row finished' : 'row'} current={id === selected}>
          <strong>
            <Exact text={title} />
          </strong>
          <span class="when">{status}</span>
          <span class="summary">
            <Prose text={summary.slice(0, 300)} />
          </span>
          <span class="who">
            <Exact text={who} />
            {date && ` · ${date}`}
          </span>
        </Link>
      </li>
    ))}
  </ul>
);
