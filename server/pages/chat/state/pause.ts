import { useEffect, useState } from 'preact/hooks';

/** Waits before another try, but no longer than until the browser is back online. */
export const pause = (ms: number): Promise<void> =>
  new Promise((resolve) => {
    function end() {
      clearTimeout(timer);
      removeEventListener('online', end);
      resolve();
    }
    const timer = setTimeout(end, ms);
    addEventListener('online', end);
  });

/** Whether `state` has been the same for this long. What is over in a moment is not worth a word. */
export function useHasLasted(state: unknown, ms: number): boolean {
  const [lasted, setLasted] = useState<{ state: unknown } | undefined>(undefined);
  useEffect(() => {
    setLasted(undefined);
    const timer = setTimeout(() => setLasted({ state }), ms);
    return () => clearTimeout(timer);
  }, [state, ms]);
  return lasted !== undefined && lasted.state === state;
}
