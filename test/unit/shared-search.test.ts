import { defaultPayloadConverter } from '@temporalio/common';
import { expect, test } from 'vitest';
import { searchFor } from '../../dist/client/inbox/shared-search.js';

/** A visibility store with this many conversations, of which one is the tenant's. */
function visibility(count) {
  const all = Array.from({ length: count }, (_, index) => ({
    execution: { workflowId: `c-${index}`, runId: 'r' },
    searchAttributes: {
      indexedFields: { SteadyhandTenant: defaultPayloadConverter.toPayload(index === count - 1 ? 'mine' : 'other') },
    },
  }));
  const store = { queries: [], failing: false };
  async function listWorkflowExecutions({ query, pageSize, nextPageToken: [page] = [0] }) {
    store.queries.push(query);
    if (store.failing) throw new Error('The store is down.');
    const found = query.includes('MINE') ? all.slice(-1) : all;
    const end = (page + 1) * pageSize;
    return { executions: found.slice(end - pageSize, end), nextPageToken: end < found.length ? [page + 1] : [] };
  }
  const temporal = {
    settings: { namespace: 'default', taskQueue: 'queue', connection: {} },
    client: { withDeadline: (_deadline, send) => send(), workflowService: { listWorkflowExecutions } },
  };
  const viewer = { everyone: 'WAITING', clause: 'MINE', includes: ({ tenant }) => tenant === 'mine' };
  return Object.assign(store, { search: async () => (await searchFor(temporal, viewer)).found });
}

test('up to 5,000 waiting conversations, viewers share one search', async () => {
  const store = visibility(5_000);
  const lists = await Promise.all([store.search(), store.search(), store.search()]);
  expect(lists).toMatchObject(Array(3).fill([{ workflowId: 'c-4999' }]));
  expect(store.queries).toHaveLength(5);
});

test('past that, the server stops listing them all and searches for what is the viewer’s', async () => {
  const store = visibility(20_000);
  expect(await store.search()).toMatchObject([{ workflowId: 'c-19999' }]);
  expect(await store.search()).toMatchObject([{ workflowId: 'c-19999' }]);
  expect(store.queries.filter((query) => !query.includes('MINE'))).toHaveLength(6);
});

test('a search that failed is not kept', async () => {
  const store = visibility(1);
  store.failing = true;
  await expect(store.search()).rejects.toThrow();
  store.failing = false;
  expect(await store.search()).toHaveLength(1);
});
