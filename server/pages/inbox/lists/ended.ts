import { useState } from 'preact/hooks';
import type { Ending } from '../outcome.tsx';

/** How the items ended that the user had open. Their rows stay until they are cleared. */
export function useEnded(selected: string | undefined) {
  const [ended, setEnded] = useState<ReadonlyMap<string, Ending>>(new Map());
  return {
    ended,
    keeps: (id: string) => id === selected || ended.has(id),
    note: (id: string, ending: Ending) => setEnded((last) => new Map(last).set(id, ending)),
    clear: () => setEnded((last) => new Map([...last].filter(([id]) => id === selected))),
  };
}
