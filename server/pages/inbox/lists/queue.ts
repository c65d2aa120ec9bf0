import { useRef, useState } from 'preact/hooks';
import { useLoaded } from '../../polling.ts';
import { type Listing, PAGE_SIZE, readPage, type Source } from './source.ts';

const REFRESH_MS = 3000;
const LARGEST_PAGE = 200;

/** Always from the top, so that an urgent arrival shows however much of the list is open. */
async function readFirst<Item>(source: Source, size: number): Promise<Listing<Item>> {
  let listing = await readPage<Item>(source, Math.min(size, LARGEST_PAGE));
  while (listing.nextCursor && listing.items.length < size) {
    const page = await readPage<Item>(source, Math.min(size - listing.items.length, LARGEST_PAGE), listing.nextCursor);
    listing = { ...page, items: [...listing.items, ...page.items] };
  }
  return listing;
}

interface Options<Item> {
  source: Source;
  /** An ISO time. The earliest comes first. */
  timeOf(item: Item): string;
  /** Whether a row stays once the list no longer has it, as one does that the user is working on. */
  keeps(id: string): boolean;
}

/** What waits, as the server last listed it, and among that the rows that are kept. */
export function useQueue<Item extends { id: string }>({ source, timeOf, keeps }: Options<Item>) {
  const key = JSON.stringify(source);
  const [asked, setAsked] = useState({ key, size: PAGE_SIZE });
  const size = asked.key === key ? asked.size : PAGE_SIZE;
  const { value: listing, error, refresh } = useLoaded(key, REFRESH_MS, () => readFirst<Item>(source, size));
  const shown = useRef({ key, rows: [] as Item[] });
  const kept = shown.current.key === key ? shown.current.rows.filter(({ id }) => keeps(id)) : [];
  const listed = new Map(listing?.items.map((item) => [item.id, item]));
  const rows = [...new Map([...kept.map((item) => [item.id, item] as const), ...listed]).values()].sort(
    (a, b) => timeOf(a).localeCompare(timeOf(b)) || a.id.localeCompare(b.id),
  );
  shown.current = { key, rows };
  function showMore() {
    setAsked({ key, size: size + PAGE_SIZE });
    refresh();
  }
  return { listing, rows, error, refresh, showMore };
}

export type Queue<Item extends { id: string }> = ReturnType<typeof useQueue<Item>>;
