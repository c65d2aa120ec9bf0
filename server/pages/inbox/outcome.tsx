import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { Exact, Prose } from '../text.tsx';
import { dateOf } from '../time.tsx';

export interface Ending {
  label: string;
  text: string;
  tone: 'good' | 'bad' | 'warn' | 'neutral';
}

interface Props {
  ending: Pick<Ending, 'text' | 'tone'> | undefined;
  /** Changes when the user has acted, or the form that they were in has gone. */
  attention: unknown;
  children?: ComponentChildren;
}

/** Where things stand. It is always in the page, so that screen readers announce its changes. */
export function Outcome({ ending, attention, children }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const seen = useRef(attention);
  useLayoutEffect(() => {
    if (!ending || seen.current === attention) return;
    seen.current = attention;
    const { activeElement: active, body } = document;
    // Whoever has moved on to the list is left there.
    if (active !== body && !box.current?.closest('article')?.contains(active)) return;
    box.current?.focus({ preventScroll: true });
    box.current?.closest('.detail-pane')?.scrollTo(0, 0);
    box.current?.scrollIntoView({ block: 'nearest' });
  }, [attention, !ending]);
  return (
    <div class={ending ? `outcome ${ending.tone}` : 'outcome silent'} tabIndex={-1} ref={box}>
      <p role="status">{ending && <Prose text={ending.text} />}</p>
      {ending && children}
    </div>
  );
}

export const Badge = ({ ending: { label, tone } }: { ending: Pick<Ending, 'label' | 'tone'> }) => (
  <span class={`badge ${tone}`}>{label}</span>
);

/** What a person did, as an item of a list. */
export const Act = (props: { who: string; did: string; at: string; words?: string }) => (
  <li>
    <strong>
      <Exact text={props.who} />
    </strong>{' '}
    {props.did} <span class="muted">· {dateOf(props.at)}</span>
    {props.words && (
      <blockquote>
        <Prose text={props.words} />
      </blockquote>
    )}
  </li>
);
