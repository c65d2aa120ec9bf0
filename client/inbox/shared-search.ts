// Temporal may allow as few as 10 visibility requests a second, so all viewers share one search and filter it in memory.
import { defaultPayloadConverter, type Payload } from '@temporalio/common';
import { LRUCache } from 'lru-cache';
import { request } from '../../temporal/queries.ts';
import { visibilityQuery } from '../listing.ts';
import type { ClientAccess } from '../transport/access.ts';
import { perClient } from '../transport/per-client.ts';

/** A run, with the tags of its search attributes. */
export interface Listed {
  workflowId: string;
  runId: string;
  startedAt: number;
  tenant?: string;
  user?: string;
  waitingFor: string[];
}

export interface ViewerSearch {
  /** The clause that finds what waits for anyone. */
  everyone: string;
  /** Which of those may wait for this viewer. */
  includes(listed: Listed): boolean;
  /** The same as a clause, for when too many wait to list them all. */
  clause?: string;
}

const PAGE_SIZE = 1_000;
const MAX_SHARED = 5_000;
const MAX_KEPT = 50_000;
/** A longer list is reused for longer, so that each costs about one request a second. */
const REUSE_MS_PER_PAGE = 1_000;
const TOO_MANY_MS = 60_000;

const searchesOf = perClient(() => ({
  running: new Map<string, Promise<Listed[]>>(),
  done: new LRUCache<string, Listed[]>({ maxSize: MAX_KEPT, sizeCalculation: (found) => found.length + 10 }),
  tooMany: new LRUCache<string, true>({ max: 10, ttl: TOO_MANY_MS }),
}));

const valuesOf = (payload: Payload | undefined): string[] =>
  payload ? [defaultPayloadConverter.fromPayload<string | string[] | null>(payload) ?? []].flat() : [];

/** Stops once it has more than `max`. The SDK's own list would decrypt every memo. */
async function list(temporal: ClientAccess, query: string, max: number): Promise<Listed[]> {
  const { client, settings } = temporal;
  const found = new Map<string, Listed>();
  let nextPageToken: Uint8Array | undefined;
  do {
    const asked = { namespace: settings.namespace, query, pageSize: PAGE_SIZE, nextPageToken };
    const page = await request(temporal, undefined, () => client.workflowService.listWorkflowExecutions(asked));
    for (const { execution, startTime, searchAttributes } of page.executions) {
      const [workflowId, fields] = [execution?.workflowId ?? '', searchAttributes?.indexedFields ?? {}];
      if (found.has(workflowId)) continue;
      found.set(workflowId, {
        workflowId,
        runId: execution?.runId ?? '',
        startedAt: Number(startTime?.seconds ?? 0) * 1000 + Math.floor((startTime?.nanos ?? 0) / 1e6),
        tenant: valuesOf(fields.SteadyhandTenant)[0],
        user: valuesOf(fields.SteadyhandUser)[0],
        waitingFor: valuesOf(fields.SteadyhandWaitingFor),
      });
    }
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length && found.size <= max);
  return [...found.values()];
}

async function shared(temporal: ClientAccess, query: string, max = Number.POSITIVE_INFINITY): Promise<Listed[]> {
  const { running, done } = searchesOf(temporal);
  const known = done.get(query) ?? running.get(query);
  if (known) return known;
  const listing = list(temporal, query, max);
  running.set(query, listing);
  try {
    const found = await listing;
    done.set(query, found, { ttl: Math.max(1, Math.ceil(found.length / PAGE_SIZE)) * REUSE_MS_PER_PAGE });
    return found;
  } finally {
    running.delete(query);
  }
}

/** The conversations that may hold something for a viewer, and how many wait for anyone, as far as that is known. */
export async function searchFor(
  temporal: ClientAccess,
  { everyone, includes, clause }: ViewerSearch,
): Promise<{ found: Listed[]; waiting: number }> {
  const { tooMany } = searchesOf(temporal);
  if (!tooMany.has(everyone)) {
    const all = await shared(temporal, visibilityQuery(temporal, [everyone]), MAX_SHARED);
    if (all.length <= MAX_SHARED) return { found: all.filter(includes), waiting: all.length };
    tooMany.set(everyone, true);
  }
  const found = await shared(temporal, visibilityQuery(temporal, [everyone, clause]));
  return { found: found.filter(includes), waiting: MAX_SHARED };
}
