import type { ConversationState } from '../contract/conversations.ts';
import { currentState } from './inbox/known-states.ts';
import { searchFor, type ViewerSearch } from './inbox/shared-search.ts';
import { statesOf } from './listing.ts';
import type { ClientAccess } from './transport/access.ts';

/** Where an item stands in a list. Unlike an offset, it holds while earlier items come and go. */
export type Place = [time: number, conversationId: string, itemId: string];

export interface PageRequest {
  limit: number;
  after?: Place;
}

export interface Page<Item> {
  items: Item[];
  next?: Place;
}

const order = (a: string, b: string): number => Number(a > b) - Number(a < b);

const compare = (a: Place, b: Place): number => a[0] - b[0] || order(a[1], b[1]) || order(a[2], b[2]);

export function toPage<Item>(placed: [Place, Item][], { limit, after }: PageRequest): Page<Item> {
  const later = placed.filter(([place]) => !after || compare(place, after) > 0).sort(([a], [b]) => compare(a, b));
  const items = later.slice(0, limit).map(([, item]) => item);
  return { items, next: later.length > limit ? later[limit - 1]?.[0] : undefined };
}

/** However many viewers there are, that makes 100 looks a second, or one for each conversation that they show. */
const GAP_MS = { perConversation: 10, longest: 1_000 };

/** A page of what conversations hold, oldest run first. Only those that the page needs are looked at. */
export async function pageOfStates<Item extends { id: string }>(
  temporal: ClientAccess,
  search: ViewerSearch,
  { itemsOf, ...request }: PageRequest & { itemsOf(state: ConversationState): Item[] },
): Promise<Page<Item>> {
  const { limit, after } = request;
  const since = performance.now();
  const { found, waiting } = await searchFor(temporal, search);
  const gapMs = Math.min(waiting * GAP_MS.perConversation, GAP_MS.longest);
  const startOf = new Map(found.map((one) => [one.workflowId, one.startedAt]));
  const candidates = found
    .filter((one) => !after || compare([one.startedAt, one.workflowId, after[2]], after) >= 0)
    .sort((a, b) => a.startedAt - b.startedAt || order(a.workflowId, b.workflowId));
  const placed: [Place, Item][] = [];
  for await (const state of statesOf(temporal, candidates, (one) => currentState(temporal, one, { since, gapMs }))) {
    for (const item of itemsOf(state)) {
      const place: Place = [startOf.get(state.id) ?? 0, state.id, item.id];
      if (!after || compare(place, after) > 0) placed.push([place, item]);
    }
    if (placed.length > limit) break;
  }
  return toPage(placed, request);
}
