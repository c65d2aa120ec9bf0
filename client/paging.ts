import type { WorkflowExecutionInfo } from '@temporalio/client';
import type { ConversationState } from '../contract/conversations.ts';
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

/** A page of what conversations hold, oldest run first. Workers are asked only about those that the page needs. */
export async function pageOfStates<Item extends { id: string }>(
  temporal: ClientAccess,
  found: AsyncIterable<WorkflowExecutionInfo>,
  { itemsOf, ...request }: PageRequest & { itemsOf(state: ConversationState): Item[] },
): Promise<Page<Item>> {
  const { limit, after } = request;
  const places = new Map<string, Place>();
  for await (const { workflowId, startTime } of found) {
    const place: Place = [startTime.getTime(), workflowId, ''];
    if (!after || compare(place, [after[0], after[1], '']) >= 0) places.set(workflowId, place);
  }
  const candidates = [...places.values()].sort(compare).map(([, workflowId]) => ({ workflowId }));
  const placed: [Place, Item][] = [];
  for await (const state of statesOf(temporal, candidates)) {
    for (const item of itemsOf(state)) {
      const place: Place = [places.get(state.id)?.[0] ?? 0, state.id, item.id];
      if (!after || compare(place, after) > 0) placed.push([place, item]);
    }
    if (placed.length > limit) break;
  }
  return toPage(placed, request);
}
