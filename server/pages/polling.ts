import { useEffect, useRef, useState } from 'preact/hooks';
import { ApiError } from './api.ts';

const HIDDEN_INTERVAL_MS = 30_000;

/**
 * Loads now and then again after each pause, never twice at once. A change of `key` starts over and drops the answer
 * under way, as does `refresh`. Returns the last load's error, if it failed.
 */
export function usePolling<Value>(options: {
  key: unknown;
  /** A function gets what was last loaded, if anything was. */
  everyMs: number | ((value: Value | undefined) => number);
  load(): Promise<Value>;
  use(value: Value): void;
}): { error: unknown; refresh(): void } {
  const latest = useRef(options);
  latest.current = options;
  const [error, setError] = useState<unknown>(undefined);
  const [round, setRound] = useState(0);
  const refresh = () => setRound((last) => last + 1);

  useEffect(() => {
    let stopped = false;
    let timer: number | undefined;
    async function poll() {
      let value: Value | undefined;
      let atLeast = document.hidden ? HIDDEN_INTERVAL_MS : 0;
      try {
        value = await latest.current.load();
        if (stopped) return;
        latest.current.use(value);
        setError(undefined);
      } catch (failure) {
        if (stopped) return;
        if (failure instanceof ApiError) atLeast = Math.max(atLeast, failure.retryAfterMs);
        setError(failure);
      }
      const { everyMs } = latest.current;
      timer = setTimeout(poll, Math.max(atLeast, typeof everyMs === 'number' ? everyMs : everyMs(value)));
    }
    const wake = () => document.hidden || refresh();
    document.addEventListener('visibilitychange', wake);
    void poll();
    return () => {
      stopped = true;
      clearTimeout(timer);
      document.removeEventListener('visibilitychange', wake);
    };
  }, [options.key, round]);

  return { error, refresh };
}

/** Polls for one value, which is undefined until it has been loaded for this `key`. */
export function useLoaded<Value>(
  key: string,
  everyMs: number | ((value: Value | undefined) => number),
  load: (last: Value | undefined) => Promise<Value>,
) {
  const [loaded, setLoaded] = useState<{ key: string; value: Value } | undefined>(undefined);
  const value = loaded?.key === key ? loaded.value : undefined;
  const polling = usePolling({ key, everyMs, load: () => load(value), use: (next) => setLoaded({ key, value: next }) });
  return { ...polling, value };
}
