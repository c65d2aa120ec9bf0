import { useState } from 'preact/hooks';
import { getPage, PAGE_SIZE } from '../api.ts';
import { usePolling } from '../polling.ts';

const REFRESH_MS = 10_000;
/** A search costs more, and is not for watching. */
const SEARCH_REFRESH_MS = 5 * 60_000;
const REQUESTS_IN_A_ROW = 20;

interface Source {
  path: string;
  field: string;
  search: string;
}

/** Each page of a search covers a stretch of the history, and may hold nothing. */
async function readOn<Item>({ path, field, search }: Source, from: string | undefined) {
  const items: Item[] = [];
  let [next, left] = [from, REQUESTS_IN_A_ROW];
  do {
    const page = await getPage<Item>(path, field, { search, cursor: next });
    items.push(...page.items);
    next = page.nextCursor;
  } while (next && items.length < PAGE_SIZE && --left > 0);
  return { items, next };
}

/** Give its component a key for each source. The latest stretch is kept fresh, and earlier ones stay as they were. */
export function useHistory<Item>(source: Source) {
  const [earlier, setEarlier] = useState<{ items: Item[]; next?: string }>({ items: [] });
  const [latest, setLatest] = useState<{ items: Item[]; next?: string } | undefined>(undefined);
  const polling = usePolling({
    key: earlier,
    everyMs: source.search ? SEARCH_REFRESH_MS : REFRESH_MS,
    load: () => readOn<Item>(source, earlier.next),
    use: setLatest,
  });
  const items = [...earlier.items, ...(latest?.items ?? [])];
  return {
    ...polling,
    items,
    isLoading: !latest,
    more: latest?.next !== undefined,
    showMore() {
      setEarlier({ items, next: latest?.next });
      setLatest(undefined);
    },
  };
}
