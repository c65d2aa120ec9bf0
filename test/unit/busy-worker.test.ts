import { expect, test } from 'vitest';
import { query } from '../../temporal/queries.ts';

/** A worker that polls, and lets its first five queries time out. */
function busyWorker(workerWaitMs) {
  let queries = 0;
  const timeout = Object.assign(new Error('Deadline exceeded'), {
    code: 4,
    details: 'Deadline exceeded',
    metadata: {},
  });
  const client = {
    withDeadline: (_at, send) => send(),
    workflow: { getHandle: () => ({ query: async () => (++queries > 5 ? 'state' : Promise.reject(timeout)) }) },
    workflowService: {
      describeTaskQueue: async () => ({ pollers: [{ lastAccessTime: { seconds: Date.now() / 1000 } }] }),
    },
  };
  return query({ client, settings: { taskQueue: 'q' }, workerWaitMs }, { id: 'c' }, { name: 'state' });
}

test("a query gives a busy worker three tries, and the test kit's as long as the kit waits", async () => {
  await expect(busyWorker(undefined)).rejects.toMatchObject({ code: 'overloaded' });
  expect(await busyWorker(() => 60_000)).toBe('state');
});
