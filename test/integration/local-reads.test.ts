import { setTimeout as sleep } from 'node:timers/promises';
import { defineGuard, ToolError } from 'steadyhand';
import { call, testAgent } from 'steadyhand/testing';
import { test } from 'vitest';
import { agent, decoded, finance, resultsOf, tool } from '../support/agents.ts';
import { stage } from '../support/stage.ts';

const scenario = stage();
const local = (name, options) => tool(name, { local: true, ...options });
const contents = (results) => results.map(({ content }) => content);

async function toolActivities(handle) {
  const { events } = await handle.fetchHistory();
  return events
    .flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType.name ?? [])
    .filter((name) => name.startsWith('steadyhand.tool.'));
}

scenario(
  'local reads are answered in order beside an ordinary one, and schedule no activity',
  {
    tools: [local('near', { run: ({ n }) => `near ${n}` }), tool('far')],
    script: [[call('near', { n: 1 }), call('far'), call('near', { n: 2 })], 'Done.'],
  },
  async ({ expect, ask, results, handle }) => {
    await ask();
    expect(contents(await results())).toEqual(['near 1', 'far done', 'near 2']);
    expect(await toolActivities(handle)).toEqual([expect.stringContaining('far')]);
  },
);

const PAGE = 'A long page. '.repeat(40);
scenario(
  'a local result reaches the model whole in every later request, and the history holds it once',
  {
    tools: [local('page', { run: ({ n }) => `${PAGE}${n}` })],
    script: [[call('page', { n: 1 }), call('page', { n: 2 })], call('page', { n: 3 }), 'Done.', 'Again.'],
  },
  async ({ expect, ask, requests, handle }) => {
    await ask();
    await ask();
    const pages = [1, 2, 3].map((n) => `${PAGE}${n}`);
    const seen = requests.map(({ messages }) => contents(resultsOf(messages)));
    expect(seen).toEqual([[], pages.slice(0, 2), pages, pages]);
    expect(decoded(await handle.fetchHistory()).split(pages[2])).toHaveLength(2);
  },
);

for (const [what, first] of [
  ['throws', () => Promise.reject(new Error('Down'))],
  ['outlasts its second', (_, { signal }) => sleep(60_000, 'late', { signal })],
  ['ignores its signal', () => new Promise(() => {})],
]) {
  let tries = 0;
  scenario(
    `a local read that ${what} runs as an activity`,
    {
      tools: [local('look', { run: (...args) => (tries++ === 0 ? first(...args) : 'found') })],
      script: [call('look'), 'Done.'],
    },
    async ({ expect, ask, results, handle }) => {
      await ask();
      expect(contents(await results())).toEqual(['found']);
      expect(await toolActivities(handle)).toHaveLength(1);
    },
  );
}

let refusals = 0;
scenario(
  "a local read's final error is its result, and it is not run again",
  {
    tools: [local('look', { run: () => Promise.reject(new ToolError(`No such order (${++refusals}).`)) })],
    script: [call('look'), 'Sorry.'],
  },
  async ({ expect, ask, results }) => {
    await ask();
    expect(await results()).toMatchObject([{ content: 'No such order (1).', is_error: true }]);
  },
);

const looked = [];
scenario(
  'approvals and guards hold for a local read',
  {
    tools: [local('look', { approval: { by: { role: 'finance' } }, run: () => `${PAGE}secret ${looked.push(1)}` })],
    guards: [defineGuard({ name: 'hide', result: ({ text }) => ({ replace: text.replace('secret', 'hidden') }) })],
    script: [call('look'), 'Done.'],
  },
  async ({ expect, chat, approvals, decide, requests }) => {
    const turn = await chat.send('Go');
    const [approval] = await approvals(1);
    expect(looked).toEqual([]);
    await decide(approval, 'approve', finance());
    await turn.result();
    expect(contents(resultsOf(requests[1].messages))).toEqual([`${PAGE}hidden 1`]);
  },
);

scenario(
  'of twenty calls in one reply, the last four run as activities',
  {
    tools: [local('look', { run: ({ n }) => `${n}` })],
    script: [Array.from({ length: 20 }, (_, n) => call('look', { n })), 'Done.'],
  },
  async ({ expect, ask, results, handle }) => {
    await ask();
    expect(contents(await results())).toEqual(Array.from({ length: 20 }, (_, n) => `${n}`));
    expect(await toolActivities(handle)).toHaveLength(4);
  },
);

let pausedRuns = 0;
scenario(
  'a paused local read does not run until the pause is lifted',
  {
    tools: [local('peek', { run: () => `run ${++pausedRuns}` })],
    script: [call('peek'), 'Sorry.', call('peek'), 'Done.'],
  },
  async ({ expect, env, ask, results }) => {
    const operator = { id: 'ops' };
    const pause = await env.client.pauses.add({ tool: 'peek', operator });
    await ask();
    await env.client.pauses.lift(pause.id, { operator });
    await ask();
    expect(contents(await results())).toEqual([expect.stringContaining('paused'), 'run 1']);
  },
);

test.concurrent('a worker that replays every task keeps local results, and runs no read again', async ({ expect }) => {
  let runs = 0;
  const tools = [local('count', { run: () => `${PAGE}${++runs}` }), tool('far')];
  const script = [[call('count'), call('far')], call('count', { n: 2 }), 'Done.', 'Again.'];
  await using env = await testAgent(agent(tools), { script, workerOptions: { maxCachedWorkflows: 0 } });
  const { conversation } = await env.ask('Go');
  await (await conversation.send('More')).result();
  const expected = [`${PAGE}1`, 'far done', `${PAGE}2`];
  expect(contents(resultsOf(await conversation.transcript()))).toEqual(expected);
  expect(contents(resultsOf(env.claude.requests.at(-1).messages))).toEqual(expected);
  expect(runs).toBe(2);
  expect(await toolActivities(env.client.temporal.workflow.getHandle(conversation.id))).toHaveLength(1);
});

test('local is refused on a write and beside a task queue', ({ expect }) => {
  expect(() => local('pay', { effect: 'write' })).toThrow(/is a write, but has local/);
  expect(() => local('look', { taskQueue: 'other' })).toThrow(/Remove one/);
});
