// The lists of a server without a record, by what they ask of Temporal.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'steadyhand/client';
import { createServer } from 'steadyhand/server';
import { call, testAgent } from 'steadyhand/testing';
import { afterAll, test } from 'vitest';
import { z } from 'zod';
import { agent, tool } from '../support/agents.ts';
import { scriptsByFirstMessage } from '../support/http-api.ts';
import { eventually } from '../support/poll.ts';

const inputSchema = z.object({ cents: z.number().default(1) });
const tools = [
  tool('wire', { effect: 'write', inputSchema, approval: { by: { role: 'finance', count: 2 } } }),
  tool('lose', { effect: 'write', run: () => Promise.reject(new Error('Connection lost.')) }),
];
const { script, messageFor } = scriptsByFirstMessage();
const env = await testAgent(agent(tools), { script });
const clients = [];
afterAll(async () => {
  await Promise.all(clients.map((client) => client.close()));
  await env.close();
});

/** A server with a connection of its own, whose requests are counted. */
async function replica() {
  const client = await connect({ temporal: env.temporal });
  clients.push(client);
  const sent = { listWorkflowExecutions: [], describeWorkflowExecution: [], queryWorkflow: [] };
  const service = client.temporal.workflowService;
  for (const [name, requests] of Object.entries(sent)) {
    const send = service[name].bind(service);
    service[name] = (request) => {
      requests.push(request.execution?.workflowId);
      return send(request);
    };
  }
  const authenticate = ({ headers }) => JSON.parse(headers.get('user'));
  const app = createServer({ client, agents: [], authenticate });
  const get = async (user, path) => (await app.request(path, { headers: { user: JSON.stringify(user) } })).json();
  return {
    approvals: async (user) => (await get(user, '/v1/approvals')).approvals,
    approval: (user, id) => get(user, `/v1/approvals/${encodeURIComponent(id)}`),
    writes: async (user) => (await get(user, '/v1/unknown-writes')).unknownWrites,
    /** What was sent since the last time. */
    sent: () => ({
      searches: sent.listWorkflowExecutions.splice(0).length,
      described: sent.describeWorkflowExecution.splice(0),
      queried: sent.queryWorkflow.splice(0),
    }),
  };
}

async function waiting(tenant, name) {
  const chat = await env.start({ user: { id: 'customer', tenant } });
  const turn = await chat.send(messageFor(call(name), 'Done.'));
  if (name === 'lose') return { chat, write: (await turn.result()).unknownWrites[0] };
  return { chat, approval: (await env.waitForApprovals(chat))[0] };
}

const staff = (tenant, id) => ({ id, tenant, roles: ['finance', 'operator'] });
const tabs = (count, open) => Promise.all(Array.from({ length: count }, (_, index) => open(index)));

test.concurrent('forty viewers cost one search and one query of each conversation, and then no query until one changes', async ({
  expect,
}) => {
  const tenant = randomUUID();
  const [first, ...others] = await tabs(3, () => waiting(tenant, 'wire'));
  const scout = await replica();
  await eventually(async () => expect(await scout.approvals(staff(tenant, 'e'))).toHaveLength(3));

  const server = await replica();
  const look = () => tabs(40, (index) => server.approvals(staff(tenant, `e-${index}`)));
  expect((await look()).map((list) => list.length)).toEqual(Array(40).fill(3));
  const cold = server.sent();
  expect(cold.searches).toBe(1);
  expect(cold.queried.toSorted()).toEqual([first, ...others].map(({ chat }) => chat.id).toSorted());

  await look();
  const warm = server.sent();
  expect(warm.queried).toEqual([]);
  expect(warm.searches).toBeLessThanOrEqual(1);
  expect(warm.described.length).toBeLessThan(40);

  // A first vote changes no search attribute.
  await env.client.approvals.decide(first.approval.id, { verdict: 'approve', approver: staff(tenant, 'e-0') });
  const [voter, ...rest] = await look();
  expect(voter.map(({ id }) => id)).not.toContain(first.approval.id);
  for (const list of rest) expect(list.find(({ id }) => id === first.approval.id).votes).toHaveLength(1);
  expect(server.sent().queried).toEqual([first.chat.id]);

  const opened = await tabs(5, (index) => server.approval(staff(tenant, `e-${index}`), first.approval.id));
  expect([opened.map(({ votes }) => votes.length), server.sent().queried]).toEqual([[1, 1, 1, 1, 1], []]);

  await sleep(1_200);
  expect(server.sent()).toEqual({ searches: 0, described: [], queried: [] });
});

test.concurrent('an edit and a denial that were made elsewhere show in the very next list', async ({ expect }) => {
  const tenant = randomUUID();
  const { approval } = await waiting(tenant, 'wire');
  const server = await replica();
  const [editor, second] = [staff(tenant, 'e-1'), staff(tenant, 'e-2')];
  await eventually(async () => expect(await server.approvals(second)).toMatchObject([{ input: { cents: 1 } }]));

  const edit = { verdict: 'approve', approver: editor, input: { cents: 7 } };
  const { replacedBy } = await env.client.approvals.decide(approval.id, edit);
  expect(await server.approvals(second)).toMatchObject([{ id: replacedBy, input: { cents: 7 } }]);
  await env.client.approvals.decide(replacedBy, { verdict: 'deny', approver: second });
  expect(await server.approvals(staff(tenant, 'e-3'))).toEqual([]);
});

test.concurrent('what one viewer made the server read is not shown to those who may not see it', async ({ expect }) => {
  const tenant = randomUUID();
  await Promise.all([waiting(tenant, 'wire'), waiting(tenant, 'lose')]);
  const server = await replica();
  await eventually(async () => expect(await server.approvals(staff(tenant, 'e'))).toHaveLength(1));
  await eventually(async () => expect(await server.writes(staff(tenant, 'e'))).toHaveLength(1));

  const outsiders = [staff('other', 'e'), staff(undefined, 'e')];
  for (const user of [...outsiders, staff(tenant, 'customer'), { id: 'e', tenant, roles: ['support'] }]) {
    expect(await server.approvals(user)).toEqual([]);
  }
  for (const user of outsiders) expect(await server.writes(user)).toEqual([]);
});

test.concurrent('unknown writes are queried once for all operators, and go when settled, also after a termination', async ({
  expect,
}) => {
  const tenant = randomUUID();
  const operator = staff(tenant, 'o');
  const [open, ended] = await tabs(2, () => waiting(tenant, 'lose'));
  await env.client.temporal.workflow.getHandle(ended.chat.id).terminate();
  const server = await replica();
  await eventually(async () => expect(await server.writes(operator)).toHaveLength(2));
  server.sent();
  expect((await tabs(20, () => server.writes(operator))).flat()).toHaveLength(40);
  expect(server.sent().queried).toEqual([]);

  const settle = ({ write }) =>
    env.client.unknownWrites.settle(write.id, { outcome: 'applied', operator: { id: 'o' } });
  await settle(ended);
  expect(await server.writes(operator)).toMatchObject([{ id: open.write.id }]);
  await settle(open);
  expect(await server.writes(operator)).toEqual([]);
  // Temporal lists a terminated conversation until its retention ends.
  server.sent();
  await server.writes(operator);
  expect(server.sent().described).not.toContain(ended.chat.id);
});
