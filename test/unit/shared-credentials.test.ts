import { expect, test, vi } from 'vitest';
import { shareResolver } from '../../activities/tools/shared-credentials.ts';

const request = ({ id = 'ann', tenant, tool = 'a', token = 't', signal = new AbortController().signal } = {}) => ({
  user: { id, tenant },
  tool,
  token: async () => token,
  signal,
});

function counted(resolver) {
  const runs = vi.fn(resolver);
  const resolve = shareResolver(runs);
  return { runs, resolve, all: (...requests) => Promise.all(requests.map((one) => resolve(request(one)))) };
}

test('calls of one user that overlap share a run, whatever their tools, and nothing is kept', async () => {
  const { runs, all } = counted(async ({ user }) => ({ of: user.id }));
  expect(await all(...[...'abcde'].map((tool) => ({ tool })))).toEqual(Array(5).fill({ of: 'ann' }));
  expect(runs).toHaveBeenCalledTimes(1);
  await all({});
  expect(runs).toHaveBeenCalledTimes(2);
});

test('users, and namesakes in other tenants, never share', async () => {
  const { all } = counted(async ({ user }) => `${user.tenant}/${user.id}`);
  expect(await all({ tenant: 'x' }, { tenant: 'y' }, { tenant: 'x', id: 'bob' })).toEqual(['x/ann', 'y/ann', 'x/bob']);
});

test.each([
  ['tool', async ({ tool }) => tool],
  ['tool', (asked) => Promise.resolve().then(() => asked.tool)],
  ['token', ({ token }) => token()],
])('a resolver that reads the %s runs once for each', async (field, resolver) => {
  const { runs, all } = counted(resolver);
  expect(await all(...[...'ababb'].map((value) => ({ [field]: value })))).toEqual([...'ababb']);
  expect(runs).toHaveBeenCalledTimes(2);
});

test('a failure is shared, and the next call tries again', async () => {
  const { runs, resolve } = counted(() => Promise.reject(new Error('Down.')));
  const ends = await Promise.allSettled([resolve(request()), resolve(request())]);
  expect(ends.map(({ reason }) => reason.message)).toEqual(['Down.', 'Down.']);
  await expect(resolve(request())).rejects.toThrow('Down.');
  expect(runs).toHaveBeenCalledTimes(2);
});

test('a run is aborted only when all of its callers are, and a retry does not join a hung one', () => {
  const { runs, resolve } = counted(() => new Promise(() => undefined));
  const [first, second] = [new AbortController(), new AbortController()];
  for (const { signal } of [first, second]) void resolve(request({ signal }));
  const [[{ signal }]] = runs.mock.calls;
  first.abort();
  expect(signal.aborted).toBe(false);
  void resolve(request());
  expect(runs).toHaveBeenCalledTimes(2);
  second.abort();
  expect(signal.aborted).toBe(true);
});
