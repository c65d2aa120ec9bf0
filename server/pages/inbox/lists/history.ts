import { useState } from 'preact/hooks';
import { usePolling } from '../../polling.ts';
import { PAGE_SIZE, readPage, type Source } from './source.ts';

const REFRESH_MS = 5000;
/** A search or a filter costs more, and is not for watching. */
const FILTERED_REFRESH_MS = 5 * 60_000;
const REQUESTS_IN_A_ROW = 20;

/** Each page of a search covers a stretch of the history, and may hold nothing. */
async function readOn<Item>(source: Source, from: string | undefined) {
  const items: Item[] = [];
  let [next, left] = [from, REQUESTS_IN_A_ROW];
  do {
    const page = await readPage<Item>(source, PAGE_SIZE, next);
    items.push(...page.items);
    next = page.nextCursor;
  } while (next && items.length < PAGE_SIZE && --left > 0);
  return { items, next };
}

/** Give its component a key for each source. The latest stretch is kept fresh, and earlier ones stay as they were. */
export function useHistory<Item>(source: Source) {
  const [earlier, setEarlier] = useState<{ items: Item[]; next?: string }>({ items: [] });
  const [latest, setLatest] = useState<{ items: Item[]; next?: string } | undefined>(undefined);
  const isFiltered = Object.values(source.parameters ?? {}).some(Boolean);
  const polling = usePolling({
    key: earlier,
    everyMs: isFiltered ? FILTERED_REFRESH_MS : REFRESH_MS,
    load: () => readOn<Item>(source, earlier.next),
    use: setLatest,
  });
  const items = [...earlier.items, ...(latest?.items ?? [])];
  return {
    ...polling,
    items,
    isFiltered,
    isLoading: !latest,
    more: latest?.next !== undefined,
    showMore() {
      setEarlier({ items, next: latest?.next });
      setLatest(undefined);
    },
  };
}
