// A list that is sorted and counted without a record. That takes the state of every conversation that may be in it.
import { setTimeout as sleep } from 'node:timers/promises';
import type { ConversationState } from '../../contract/conversations.ts';
import { statesOf } from '../listing.ts';
import { type Page, type PageRequest, type Place, toPage } from '../paging.ts';
import type { ClientAccess } from '../transport/access.ts';
import { currentState } from './known-states.ts';
import { type Listed, searchFor, type ViewerSearch } from './shared-search.ts';

export interface CountedRequest<Item> extends PageRequest {
  keep?(item: Item): boolean;
}

export interface CountedPage<Item> extends Page<Item> {
  /** Absent while some conversations have yet to be read. The page then lacks what they hold. */
  total?: number;
  /** Everything that was found, before `keep`. */
  all: Item[];
}

interface Source<Item> extends ViewerSearch {
  itemsOf(state: ConversationState): Item[];
  /** An ISO time. The earliest comes first. */
  timeOf(item: Item): string;
}

/** Those that are not on the page get 100 looks a second between them. */
const STALE_MS_PER_CONVERSATION = 10;
const LONGEST_GAP_MS = 1_000;
/** The first reading of a long list takes several requests, each of which goes on from the last. */
const READING_MS = 5_000;

/** Gives whether all were read in time. With no answer at all it waits on, so that the caller learns why. */
async function readInTime(found: AsyncIterable<ConversationState>, states: Map<string, ConversationState>) {
  const timer = new AbortController();
  let isLate = false;
  const reading = (async () => {
    for await (const state of found) {
      states.set(state.id, state);
      if (isLate) return false;
    }
    return true;
  })();
  const timeUp = sleep(READING_MS, undefined, timer).then(() => {
    isLate = true;
    return states.size > 0 ? false : reading;
  });
  return Promise.race([reading, timeUp]).finally(() => timer.abort());
}

export async function countedPage<Item extends { id: string }>(
  temporal: ClientAccess,
  { itemsOf, timeOf, ...search }: Source<Item>,
  { keep = () => true, ...request }: CountedRequest<Item>,
): Promise<CountedPage<Item>> {
  const now = performance.now();
  const { found, waiting } = await searchFor(temporal, search);
  const staleMs = waiting * STALE_MS_PER_CONVERSATION;
  const gapMs = Math.min(staleMs, LONGEST_GAP_MS);
  const read = (some: Listed[], since: number) =>
    statesOf(temporal, some, (one) => currentState(temporal, one, { since, gapMs }));
  const states = new Map<string, ConversationState>();
  const placed = () =>
    [...states.values()].flatMap((state) =>
      itemsOf(state)
        .filter(keep)
        .map((item): [Place, Item] => [[Date.parse(timeOf(item)), state.id, item.id], item]),
    );

  const newestFirst = found.toSorted((a, b) => b.startedAt - a.startedAt);
  const isWhole = await readInTime(read(newestFirst, now - staleMs), states);
  const owners = placed().map(([place]): [Place, string] => [place, place[1]]);
  const shown = new Set(toPage(owners, request).items);
  const onPage = found.filter(({ workflowId }) => shown.has(workflowId));
  for await (const state of read(onPage, now)) states.set(state.id, state);
  const items = placed();
  const all = [...states.values()].flatMap(itemsOf);
  return { ...toPage(items, request), total: isWhole ? items.length : undefined, all };
}
