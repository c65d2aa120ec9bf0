import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { hasStatus, messageOf, randomId } from './api.ts';
import { Prose } from './text.tsx';

export interface Report {
  tone: 'good' | 'bad' | 'neutral';
  text: string;
}

/** Runs one action at a time. The same request sent again after a lost answer keeps its idempotency key. */
export function useSubmission() {
  const [busy, setBusy] = useState(false);
  const [report, setReport] = useState<Report | undefined>(undefined);
  const last = useRef({ running: false, body: '', key: '' });

  async function submit(body: object, send: (headers: Record<string, string>) => Promise<Report | undefined>) {
    if (last.current.running) return;
    const json = JSON.stringify(body);
    last.current = { running: true, body: json, key: json === last.current.body ? last.current.key : randomId() };
    setBusy(true);
    setReport(undefined);
    try {
      setReport(await send({ 'idempotency-key': last.current.key }));
      last.current.body = '';
    } catch (error) {
      const lost = hasStatus(error, 0, 502, 503, 504);
      if (!lost) last.current.body = '';
      setReport({ tone: 'bad', text: `${messageOf(error)}${lost ? ' It is safe to try again.' : ''}` });
    } finally {
      last.current.running = false;
      setBusy(false);
    }
  }
  return { busy, report, setReport, submit };
}

/** Always in the page, as screen readers announce only what changes in a region that they already know. */
export function Reported({ report }: { report: Report | undefined }) {
  const line = useRef<HTMLParagraphElement>(null);
  useLayoutEffect(() => {
    if (report) line.current?.scrollIntoView({ block: 'nearest' });
  }, [report?.text]);
  return (
    <p role="status" ref={line} class={report ? `report ${report.tone}` : 'report'}>
      {report && <Prose text={report.text} />}
    </p>
  );
}

/**
 * When off, it keeps the keyboard's focus, which a disabled button would lose. It ignores the second half of a double
 * click, which could land on a button that the first half had brought up.
 */
export function Action(props: { class?: string; off?: boolean; run(): void; children: ComponentChildren }) {
  return (
    <button
      type="button"
      class={props.class}
      aria-disabled={props.off}
      onClick={(event) => props.off || event.detail > 1 || props.run()}
    >
      {props.children}
    </button>
  );
}
