import { randomUUID } from 'node:crypto';
import { agentTool, defineConfig } from 'steadyhand';
import { call, testAgent } from 'steadyhand/testing';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { tag } from '../../contract/tags.ts';
import { agent, collect, tool } from '../support/agents.ts';
import { poll } from '../support/poll.ts';

const write = { started: false, release: () => undefined };
const slow = async () => {
  write.started = true;
  await new Promise((release) => Object.assign(write, { release }));
};
const tools = [
  tool('slow', { effect: 'write', run: slow }),
  tool('lose', { effect: 'write', run: () => Promise.reject(new Error('The line went dead')) }),
  agentTool({ agent: agent([], { name: 'deputy' }), description: 'Hands a task to the deputy.' }),
];

function script({ messages }) {
  const last = JSON.stringify(messages.at(-1));
  const [, name] = last.match(/use (\w+)/) ?? [];
  return name && !last.includes('tool_result') ? call(name, name === 'deputy' ? { task: 'Greet.' } : {}) : 'Done.';
}

let env: Awaited<ReturnType<typeof testAgent>>;
beforeAll(async () => {
  env = await testAgent(defineConfig({ agents: [agent(tools)], eventsPerRun: 30 }), { script });
});
afterAll(() => env.close());

const runsWhere = (query) => collect(env.client.temporal.workflow.list({ query }));
const say = async (conversation, text) => (await conversation.send(text)).result();

function idsWithOneTag() {
  const byTag = new Map();
  for (let n = 0; ; n++) {
    const id = `twin-${Math.imul(n, 0x9e3779b1) >>> 0}`;
    if (byTag.has(tag(id))) return [byTag.get(tag(id)), id];
    byTag.set(tag(id), id);
  }
}

test.concurrent('every run, segment and sub-agent goes, and those of a conversation with the same tag stay', async () => {
  const [doomed, twin] = await Promise.all(idsWithOneTag().map((id) => env.start({ id })));
  const long = 'Long. '.repeat(30_000);
  await Promise.all(
    [doomed, twin].map(async (conversation) => {
      for (const text of [long, 'use deputy', 'Thanks']) await say(conversation, text);
    }),
  );
  const erased = await env.client.conversations.delete(` ${doomed.id} `);
  expect(erased.subAgents).toBe(1);
  expect(erased.runs).toBeGreaterThan(2);
  expect(erased.segments).toBeGreaterThan(0);

  expect(await env.client.conversations.find(doomed.id)).toBeUndefined();
  await poll(() => runsWhere(`WorkflowId STARTS_WITH '${doomed.id}'`), { interval: 50 }).toEqual([]);
  const owners = async () =>
    (await runsWhere(`SteadyhandOwner = '${tag(twin.id)}'`)).map(({ memo }) => memo.steadyhand.parentId);
  await poll(async () => new Set(await owners()), { interval: 50 }).toEqual(new Set([twin.id]));
  expect(await runsWhere(`WorkflowId STARTS_WITH '${twin.id}/'`)).not.toEqual([]);
  expect(JSON.stringify(await twin.transcript())).toContain(long);
  await expect(env.client.conversations.delete(doomed.id)).rejects.toMatchObject({ code: 'not_found' });
});

test.concurrent('a write in flight finishes before its conversation is erased', async () => {
  const conversation = await env.start();
  await conversation.send('use slow');
  await poll(() => write.started).toBe(true);
  const deleting = env.client.conversations.delete(conversation.id);
  await poll(async () => (await collect(conversation.audit())).map(({ type }) => type), { interval: 50 }).toContain(
    'closed',
  );
  expect((await conversation.state()).status).toBe('working');
  write.release();
  await deleting;
  expect(await env.client.conversations.find(conversation.id)).toBeUndefined();
});

test.concurrent('a conversation with an unknown write is refused, and stays open', async () => {
  const conversation = await env.start();
  await say(conversation, 'use lose');
  await expect(env.client.conversations.delete(conversation.id)).rejects.toThrow('steadyhand writes settle');
  expect((await say(conversation, 'Still there?')).status).toBe('answered');
});

test.concurrent("another application's workflow is left alone", async () => {
  const other = await env.client.temporal.workflow.start('payroll', { workflowId: randomUUID(), taskQueue: 'other' });
  await expect(env.client.conversations.delete(other.workflowId)).rejects.toMatchObject({ code: 'not_found' });
  expect((await other.describe()).status.name).toBe('RUNNING');
  await other.terminate();
});
