import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { Link, navigate } from '../location.tsx';

interface Props {
  title: string;
  /** The address of the list with nothing open. */
  listHref: string;
  selected: string | undefined;
  list: ComponentChildren;
  /** Shown while nothing is open. */
  hint: string;
  children: ComponentChildren;
}

/** A list, and beside it the item that is open. A narrow screen shows one of the two. */
export function Panes({ title, listHref, selected, list, hint, children }: Props) {
  const pane = useRef<HTMLElement>(null);
  const detail = useRef<HTMLElement>(null);
  const last = useRef(selected);
  useLayoutEffect(() => {
    if (!selected && last.current && document.activeElement === document.body) {
      const row = pane.current?.querySelector<HTMLElement>(`[data-id="${CSS.escape(last.current)}"] a`);
      (row ?? pane.current?.querySelector('h1'))?.focus();
    }
    detail.current?.scrollTo(0, 0);
    last.current = selected;
  }, [selected]);

  function closeOnEscape({ key, target }: KeyboardEvent) {
    if (key === 'Escape' && !(target instanceof HTMLTextAreaElement)) navigate(listHref);
  }

  return (
    <>
      <section class="list-pane" aria-label={title} ref={pane}>
        <h1 tabIndex={-1}>{title}</h1>
        {list}
      </section>
      <section class="detail-pane" aria-label="Details" ref={detail} onKeyDown={closeOnEscape}>
        {selected ? (
          <>
            <Link class="back" href={listHref}>
              ← Back to the list
            </Link>
            {children}
          </>
        ) : (
          <p class="state">{hint}</p>
        )}
      </section>
    </>
  );
}
