import { useState } from 'preact/hooks';
import { getPage, type Listing, list } from '../api.ts';
import { usePolling } from '../polling.ts';

export interface Row<Item> {
  item: Item;
  /** The latest full listing did not have it. */
  missing?: boolean;
  /** What the user did with it here. */
  done?: string;
}

export const isOpen = (row: Row<unknown>): boolean => !row.missing && !row.done;

interface Source<Item> {
  path: string;
  field: string;
  enabled: boolean;
  search: string;
  /** An ISO time. Of those that arrive together, the earliest comes first. */
  orderBy(item: Item): string;
}

/** Rows keep their place: new ones go to the end, and those that have gone stay until the user clears them. */
function merge<Item extends { id: string }>(
  rows: Row<Item>[],
  listing: Listing<Item>,
  { orderBy }: Source<Item>,
): Row<Item>[] {
  const { items, more, total } = listing;
  const fresh = new Map(items.map((item) => [item.id, item]));
  // A sorted list is whole up to its last item, even if it has more pages.
  const last = total === undefined ? undefined : items.at(-1);
  const wouldBeListed = (item: Item) => !more || (last !== undefined && orderBy(item) < orderBy(last));
  const kept = rows.map((row) => {
    const item = fresh.get(row.item.id);
    fresh.delete(row.item.id);
    return item ? { ...row, item, missing: false } : { ...row, missing: row.missing || wouldBeListed(row.item) };
  });
  return [...kept, ...[...fresh.values()].map((item) => ({ item }))];
}

interface Shown<Item> {
  search: string;
  rows: Row<Item>[];
  listing: Listing<Item>;
  /** How many wait, whatever the search. */
  all?: number;
}

export type Queue<Item> = ReturnType<typeof useQueue<Item & { id: string }>>;

export function useQueue<Item extends { id: string }>(source: Source<Item>) {
  const { path, field, enabled, search } = source;
  const [shown, setShown] = useState<Shown<Item> | undefined>(undefined);
  const [asked, setAsked] = useState({ search, pages: 1 });
  const pages = asked.search === search ? asked.pages : 1;
  const inOrder = (a: Item, b: Item) => source.orderBy(a).localeCompare(source.orderBy(b));
  const polling = usePolling({
    key: `${pages} ${search}`,
    everyMs: 3000,
    async load(): Promise<Omit<Shown<Item>, 'rows'>> {
      if (!enabled) return { search, listing: { items: [], more: false } };
      const [listing, whole] = await Promise.all([
        list<Item>(path, field, pages, search),
        search ? getPage(path, field, { limit: 1 }) : undefined,
      ]);
      return { search, listing, all: (whole ?? listing).total };
    },
    use(loaded) {
      loaded.listing.items.sort(inOrder);
      setShown((last) => ({
        ...loaded,
        rows: merge(last?.search === loaded.search ? last.rows : [], loaded.listing, source),
      }));
    },
  });
  const changeRows = (change: (rows: Row<Item>[]) => Row<Item>[]) =>
    setShown((last) => last && { ...last, rows: change(last.rows) });
  const { rows = [], listing, all } = shown ?? {};
  const open = rows.filter(isOpen).length;
  // The record is a moment behind what the user has just done.
  const uncounted = rows.filter(({ done, item }) => done && listing?.items.includes(item)).length;
  const count = (total: number | undefined) => (total === undefined ? open : total - uncounted);
  return {
    ...polling,
    rows: shown?.search === search ? rows : undefined,
    more: listing?.more ?? false,
    open,
    /** With a record these two count all pages, and without one only the rows. */
    matching: count(listing?.total),
    waiting: count(all),
    isCounted: listing?.total !== undefined,
    showMore: () => setAsked({ search, pages: pages + 1 }),
    finish: (id: string, done: string) =>
      changeRows((last) => last.map((row) => (row.item.id === id ? { ...row, done } : row))),
    clear: () => changeRows((last) => last.filter(isOpen).sort((a, b) => inOrder(a.item, b.item))),
  };
}
