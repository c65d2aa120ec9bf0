import { MockActivityEnvironment } from '@temporalio/testing';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { attemptActivity } from '../../activities/tools/attempt.ts';
import { checkPauses } from '../../activities/tools/pauses.ts';
import { Pauses } from '../../client/pauses.ts';
import { whyPauseMisses } from '../../contract/pauses.ts';
import { PauseWatch } from '../../temporal/pauses/watch.ts';
import { agent, collect, tool } from '../support/agents.ts';
import { pauseServer } from '../support/pause-server.ts';

const operator = { id: 'ops-2' };

beforeEach(() => vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'performance', 'Date'] }));
afterEach(() => vi.useRealTimers());

async function deployment() {
  const server = pauseServer();
  const watch = new PauseWatch();
  watch.start(server.temporal);
  await watch.refresh();
  const host = { pauses: watch, catalog: { agents: new Map() } };
  const check = (call = {}) =>
    new MockActivityEnvironment({ startToCloseTimeoutMs: 200 }).run(checkPauses, host, {
      tool: 'refund_order',
      agent: 'front-desk',
      user: { id: 'c-1', tenant: 'acme' },
      plan: {},
      ...call,
    });
  return { server, watch, check, pauses: new Pauses(server.temporal) };
}

test('a call makes no request, and an idle worker one describe in 2 s', async () => {
  const { server, check } = await deployment();
  server.requests.length = 0;
  for (let call = 0; call < 20; call++) expect(await check()).toBeUndefined();
  expect(server.requests).toEqual([]);
  await vi.advanceTimersByTimeAsync(10_000);
  expect(server.requests).toEqual(Array(5).fill('describe'));
});

test('a worker learns of a pause and of its end by itself, and reads the history only after a change', async () => {
  const { server, check, pauses } = await deployment();
  const { id } = await pauses.add({ tool: 'refund_order', operator });
  server.requests.length = 0;
  await vi.advanceTimersByTimeAsync(4_000);
  expect(await check()).toMatchObject({ outcome: 'not_run', rule: { kind: 'pause', name: id } });
  expect(server.requests).toEqual(['describe', 'history', 'describe']);
  await pauses.lift(id, { operator });
  await vi.advanceTimersByTimeAsync(2_000);
  expect(await check()).toBeUndefined();
});

test.each([
  ['fails', () => Promise.reject(new Error('No route'))],
  ['hangs', () => new Promise(() => undefined)],
])('no call starts once the read %s for 5 s', async (_, fault) => {
  const { server, check } = await deployment();
  server.beforeAnswer = fault;
  await vi.advanceTimersByTimeAsync(4_000);
  expect(await check()).toBeUndefined();
  await vi.advanceTimersByTimeAsync(999);
  expect(await check()).toBe('unknown');
});

test('an attempt on a worker that cannot read the pauses is a definite "not applied", and runs once it can', async () => {
  const { server, watch } = await deployment();
  const run = vi.fn(() => 'Paid.');
  const helper = agent([tool('pay', { effect: 'write', run })]);
  const host = { pauses: watch, config: {}, catalog: { agents: new Map([['helper', helper]]) } };
  const call = { agent: 'helper', tool: 'pay', user: { id: 'c-1' }, input: {}, plan: { effect: 'write' } };
  const attempt = () =>
    new MockActivityEnvironment({ startToCloseTimeoutMs: 20_000 }, server.temporal).run(attemptActivity(host), call);
  server.beforeAnswer = () => Promise.reject(new Error('No route'));
  await vi.advanceTimersByTimeAsync(5_000);
  await expect(attempt()).rejects.toMatchObject({ type: 'NotApplied', nonRetryable: false });
  expect(run).not.toHaveBeenCalled();
  server.beforeAnswer = undefined;
  expect(await attempt()).toMatchObject({ kind: 'ok', content: 'Paid.' });
  expect(run).toHaveBeenCalledOnce();
});

test('an answer is as old as its question', async () => {
  const { server, watch, check, pauses } = await deployment();
  let answer;
  server.beforeAnswer = () => new Promise((resolve) => (answer = resolve));
  await vi.advanceTimersByTimeAsync(2_000);
  server.beforeAnswer = undefined;
  await pauses.add({ tool: 'refund_order', operator });
  await vi.advanceTimersByTimeAsync(5_000);
  answer();
  await vi.advanceTimersByTimeAsync(0);
  expect(watch.active).toBeUndefined();
  expect(await check()).toMatchObject({ outcome: 'not_run' });
});

test.each([
  [{ tool: ' Refund Order\n' }, true],
  [{ tool: 'refundOrder' }, true],
  [{ agent: 'Front Desk' }, true],
  [{ tenant: ' ACME ' }, true],
  [{ tool: 'refund_order', agent: 'front-desk', tenant: 'acme' }, true],
  [{ tool: 'refund' }, false],
  [{ tool: 'refund_order', tenant: 'globex' }, false],
  [{ agent: 'back-office', tenant: 'acme' }, false],
  [{ tenant: "acme' OR ''='" }, false],
])('%j stops the call: %s', async (scope, stops) => {
  const { watch, check, pauses } = await deployment();
  await pauses.add({ ...scope, operator });
  await watch.refresh();
  expect((await check())?.outcome).toBe(stops ? 'not_run' : undefined);
  if (scope.tenant) expect(await check({ user: { id: 'c-1' } })).toBeUndefined();
});

test.each([
  [{ operator }, /must say what it stops/],
  [{ tools: ['a'], operator }, /no option "tools"/],
  [{ tool: 'refund_*', operator }, /no wildcard/],
  [{ tool: 'a, b', operator }, /Give one name/],
  [{ tool: 'a', tenant: ' ', operator }, /tenant must be a string/],
  [{ tool: 'a', tenant: null, operator }, /tenant must be a string/],
  [{ tool: 'a' }, /operator is missing/],
  [{ tool: 'a', operator, reason: 'é'.repeat(501) }, /over 1000 bytes/],
])('a pause that could not do what was meant is refused, and nothing is sent (%#)', async (options, message) => {
  const server = pauseServer();
  await expect(new Pauses(server.temporal).add(options)).rejects.toThrow(message);
  expect(server.requests).toEqual([]);
});

test('the register stays short and loses no active pause, however often it changes', async () => {
  const server = pauseServer();
  const pauses = new Pauses(server.temporal);
  const kept = await pauses.add({ agent: 'front-desk', operator, reason: 'The first' });
  for (let round = 0; round < 26; round++) {
    vi.advanceTimersByTime(30_000);
    const added = await Promise.all([...'abcdefgh'].map((tool) => pauses.add({ tool, operator })));
    await Promise.all(added.map(({ id }) => pauses.lift(id, { operator })));
  }
  expect(server.runs.length).toBeGreaterThan(3);
  expect(Math.max(...server.runs.map(({ events }) => events.length))).toBeLessThan(110);
  expect(await collect(pauses.list())).toEqual([kept]);
  expect(await collect(pauses.list({ includeLifted: true }))).toHaveLength(201);
});

test('the limit of active pauses holds when they are added at once', async () => {
  const pauses = new Pauses(pauseServer().temporal);
  const adding = Array.from({ length: 203 }, (_, n) => pauses.add({ tenant: `t-${n}`, operator }));
  const refused = (await Promise.allSettled(adding)).flatMap(({ reason }) => reason?.code ?? []);
  expect(refused).toEqual(Array(3).fill('too_large'));
  expect(await collect(pauses.list())).toHaveLength(200);
});

test('a name that matches nothing is explained', () => {
  const agents = [
    { name: 'desk', tools: [{ name: 'ask_clerk', subAgent: { name: 'clerk' } }] },
    { name: 'clerk', tools: [{ name: 'file_form' }] },
  ];
  expect(whyPauseMisses({ agent: 'Desk', tool: 'File Form' }, agents)).toBeUndefined();
  expect(whyPauseMisses({ agent: 'clerk', tool: 'ask_clerk' }, agents)).toMatch(/has no tool "ask_clerk".*file_form/);
  expect(whyPauseMisses({ agent: 'dsk' }, agents)).toMatch(/no agent "dsk".*desk, clerk/);
});
