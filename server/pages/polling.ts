import { useEffect, useRef, useState } from 'preact/hooks';
import { ApiError } from './api.ts';

const HIDDEN_INTERVAL_MS = 30_000;

/**
 * Loads now and then again after each pause, never twice at once. A change of `key` starts over and drops the answer
 * under way, as does `refresh`. Returns the last load's error, if it failed.
 */
export function usePolling<Value>(options: {
  key: unknown;
  everyMs: number;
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
      let pause = document.hidden ? HIDDEN_INTERVAL_MS : latest.current.everyMs;
      try {
        const value = await latest.current.load();
        if (stopped) return;
        latest.current.use(value);
        setError(undefined);
      } catch (failure) {
        if (stopped) return;
        if (failure instanceof ApiError) pause = Math.max(pause, failure.retryAfterMs);
        setError(failure);
      }
      timer = setTimeout(poll, pause);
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
