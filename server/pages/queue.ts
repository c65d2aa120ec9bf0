import { useState } from 'preact/hooks';
import { type Listing, list } from './api.ts';
import { usePolling } from './polling.ts';

export interface Row<Item> {
  item: Item;
  /** The latest full listing did not have it. */
  missing?: boolean;
  /** What the user did with it here. */
  done?: string;
}

export const isOpen = (row: Row<unknown>): boolean => !row.missing && !row.done;

/** Rows keep their place: new ones go to the end, and those that have gone stay until the user clears them. */
function merge<Item extends { id: string }>(rows: Row<Item>[], { items, more }: Listing<Item>): Row<Item>[] {
  const fresh = new Map(items.map((item) => [item.id, item]));
  const kept = rows.map((row) => {
    const item = fresh.get(row.item.id);
    fresh.delete(row.item.id);
    return item ? { ...row, item, missing: false } : { ...row, missing: row.missing || !more };
  });
  return [...kept, ...[...fresh.values()].map((item) => ({ item }))];
}

export type Queue<Item> = ReturnType<typeof useQueue<Item & { id: string }>>;

export function useQueue<Item extends { id: string }>(source: {
  path: string;
  field: string;
  enabled: boolean;
  /** An ISO time. Of those that arrive together, the earliest comes first. */
  orderBy(item: Item): string;
}) {
  const [rows, setRows] = useState<Row<Item>[] | undefined>(undefined);
  const [pages, setPages] = useState(1);
  const [more, setMore] = useState(false);
  const polling = usePolling({
    key: pages,
    everyMs: 3000,
    load: async () => (source.enabled ? list<Item>(source.path, source.field, pages) : { items: [], more: false }),
    use(listing) {
      listing.items.sort((a, b) => source.orderBy(a).localeCompare(source.orderBy(b)));
      setRows((last) => merge(last ?? [], listing));
      setMore(listing.more);
    },
  });
  return {
    ...polling,
    rows,
    more,
    open: rows?.filter(isOpen).length ?? 0,
    showMore: () => setPages(pages + 1),
    finish: (id: string, done: string) =>
      setRows((last) => last?.map((row) => (row.item.id === id ? { ...row, done } : row))),
    clear: () => setRows((last) => last?.filter(isOpen)),
  };
}
