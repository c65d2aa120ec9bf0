// What staff are told while something cannot be shown. Unlike customers, they can have a worker or a record started.
import { useEffect, useState } from 'preact/hooks';
import { ApiError } from '../api.ts';
import { Failed, Loading } from '../states.tsx';

const SLOW_MS = 3000;

const NO_WORKER = 'No worker is running, so conversations cannot be read. Nothing is lost, and this page keeps trying.';

export function NotLoaded({ error, refresh }: { error: unknown; refresh(): void }) {
  const [isSlow, setSlow] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setSlow(true), SLOW_MS);
    return () => clearTimeout(timer);
  }, []);
  if (error) return <Failed error={error instanceof ApiError && error.noWorker ? NO_WORKER : error} retry={refresh} />;
  return isSlow ? (
    <p class="state" role="status">
      <span class="spinner" />
      No answer yet. The workers may be busy, or none may be running.
    </p>
  ) : (
    <Loading />
  );
}

export const NeedsRecord = ({ what }: { what: string }) => (
  <p class="footnote">
    {what} needs a record. To get one, set <code>STEADYHAND_RECORD_URL</code> for the workers and this server.
  </p>
);
