// The routes behind the inbox, by who may see and do what.
import { randomUUID } from 'node:crypto';
import { agentTool, defineBudget } from 'steadyhand';
import { sqlRecord } from 'steadyhand/record';
import { createServer } from 'steadyhand/server';
import { call, testAgent } from 'steadyhand/testing';
import { afterAll, test } from 'vitest';
import { z } from 'zod';
import { ownedBy } from '../../dist/temporal/segments.js';
import { agent, collect, tool } from '../support/agents.ts';
import { scriptsByFirstMessage } from '../support/http-api.ts';
import { newSqliteUrl } from '../support/record.ts';

const inputSchema = z.object({ cents: z.int() });
const budget = defineBudget({
  name: 'payouts',
  per: 'user',
  limit: ({ roles }) => (roles?.includes('gold') ? 900 : 100),
});
const ran = [];
const tips = defineBudget({ name: 'tips', per: 'conversation', limit: 10 });
const tip = tool('tip', { effect: 'write', inputSchema, spends: [{ budget: tips, amount: ({ cents }) => cents }] });
const tools = [
  tool('ping', { run: (_, { user }) => `${ran.push(user.tenant)}` }),
  tool('spend', { effect: 'write', inputSchema, spends: [{ budget, amount: ({ cents }) => cents }] }),
  tool('pay', {
    effect: 'write',
    inputSchema,
    terms: ({ cents }, { conversationId }) => ({ fee: cents > 100 ? 'high' : 'low', conversationId }),
    approval: [
      { by: 'user', when: ({ cents }) => cents <= 100, describe: ({ cents }) => `You pay ${cents}` },
      { by: { role: 'finance' }, when: ({ cents }) => cents <= 100, describe: ({ cents }) => `Risky: ${cents}` },
      { by: { role: 'director' }, when: ({ cents }) => cents > 100 },
    ],
  }),
  agentTool({ agent: agent([tip], { name: 'clerk' }), description: 'Tips.' }),
];
const { script, messageFor } = scriptsByFirstMessage();
const record = sqlRecord({ url: newSqliteUrl(afterAll) });
const env = await testAgent({ agents: [agent(tools)], record }, { script });
afterAll(async () => {
  await env.close();
  await record.close();
});
const app = createServer({
  client: env.client,
  agents: [],
  authenticate: ({ headers }) => JSON.parse(headers.get('user')),
});

async function send(user, path, body = undefined) {
  const init = { headers: { user: JSON.stringify(user) }, ...(body && { method: 'POST', body: JSON.stringify(body) }) };
  const response = await app.request(`/v1/${path}`, init);
  return { ...(await response.json()), status: response.status };
}

const operator = (tenant) => ({ id: 'omar', tenant, roles: ['operator'] });

async function begin(user, name, input = {}) {
  const chat = await env.start({ user });
  return { chat, turn: await chat.send(messageFor(call(name, input), 'Done.')) };
}

test('a pause holds for exactly its operator’s tenant, and only that tenant sees and lifts it', async ({ expect }) => {
  const [own, lookAlike] = [operator('north-bank'), operator('North Bank')];
  expect((await send(own, 'pauses', { tool: 'ping', tenant: 'North Bank' })).status).toBe(400);
  const pause = await send(own, 'pauses', { tool: ' ping ', agent: '', reason: 'Incident 7' });
  expect(pause).toMatchObject({ status: 201, tool: 'ping', tenant: 'north-bank', own: true, operator: { id: 'omar' } });
  expect(await send(own, 'pauses', { tool: 'Ping' })).toMatchObject({ status: 200, id: pause.id });
  for (const user of [own, lookAlike]) await (await begin({ id: 'ann', tenant: user.tenant }, 'ping')).turn.result();
  expect(ran).toEqual(['North Bank']);
  for (const stranger of [lookAlike, operator(undefined)]) {
    expect((await send(stranger, 'pauses')).pauses).toEqual([]);
    expect((await send(stranger, `pauses/${pause.id}/lift`, {})).status).toBe(404);
  }
  expect(await send(own, `pauses/${pause.id}/lift`, { reason: 'Fixed' })).toMatchObject({
    lifted: { reason: 'Fixed' },
  });
});

test('a tenant sees that a pause from outside holds, but not who or why, and cannot lift it', async ({ expect }) => {
  const own = operator('south-bank');
  const central = await send(operator(undefined), 'pauses', { tool: 'unused', reason: 'Secret' });
  await env.client.pauses.add({ tenant: 'South Bank', operator: { id: 'root' }, reason: 'Secret' });
  const { pauses } = await send(own, 'pauses');
  expect(pauses).toMatchObject([
    { tenant: 'south-bank', own: false },
    { tool: 'unused', own: false },
  ]);
  expect(JSON.stringify(pauses)).not.toMatch(/Secret|root|omar/);
  for (const { id } of pauses) expect((await send(own, `pauses/${id}/lift`, {})).status).toBe(403);
  expect((await send(operator(undefined), 'pauses', {})).status).toBe(400);
  expect((await send(operator(undefined), `pauses/${central.id}/lift`, {})).status).toBe(200);
});

test('no tenant can use up the pauses of all', async ({ expect }) => {
  const [own, statuses] = [operator('busy'), []];
  for (let n = 0; n <= 20; n++) statuses.push((await send(own, 'pauses', { tool: `t${n}` })).status);
  expect(statuses).toEqual([...Array(20).fill(201), 413]);
});

test.concurrent('budgets and costs are those of the operator’s tenant', async ({ expect }) => {
  const [own, other] = [operator(randomUUID()), operator(randomUUID())];
  const { chat, turn } = await begin({ id: 'ann', tenant: own.tenant, roles: ['gold'] }, 'spend', { cents: 40 });
  const { usage } = await turn.result();
  const standing = async (user, query) => (await send(user, `budgets?${query}`)).budgets[0].standing;
  await expect.poll(() => standing(own, 'user=ann')).toMatchObject({ spent: 40, limit: 100 });
  expect(await standing(own, `conversation=${chat.id}`)).toMatchObject({ spent: 40, limit: 900 });
  expect([await standing(other, 'user=ann'), await standing(own, '')]).toMatchObject([{ spent: 0 }, undefined]);
  expect((await send(other, `budgets?conversation=${chat.id}`)).status).toBe(404);
  await expect
    .poll(async () => (await send(own, 'usage?by=User')).usage)
    .toMatchObject([{ key: 'ann', dollars: expect.closeTo(usage.dollars, 8) }]);
  for (const stranger of [other, operator(undefined)])
    expect((await send(stranger, 'usage?by=user')).usage).toEqual([]);
});

test.concurrent('a sub-agent’s id gives the budget of the conversation that it works for', async ({ expect }) => {
  const own = operator(randomUUID());
  const task = messageFor(call('tip', { cents: 7 }), 'Tipped.');
  const { chat, turn } = await begin({ id: 'ann', tenant: own.tenant }, 'clerk', { task });
  await turn.result();
  const { conversationId } = (await collect(chat.audit())).find(({ type }) => type === 'sub_agent');
  const tips = async () =>
    (await send(own, `budgets?conversation=${encodeURIComponent(conversationId)}`)).budgets.find(
      ({ name }) => name === 'tips',
    );
  await expect.poll(tips).toMatchObject({ standing: { spent: 7 } });
});

test.concurrent('an edit is previewed for its reader, and the call’s trail shows each only their part', async ({
  expect,
}) => {
  const tenant = randomUUID();
  const [ann, ines, dana] = [
    { id: 'ann', tenant },
    { id: 'ines', tenant, roles: ['finance'] },
    { id: 'dana', tenant, roles: ['director'] },
  ];
  const { chat } = await begin(ann, 'pay', { cents: 50 });
  const path = `approvals/${encodeURIComponent((await env.waitForApprovals(chat))[0].id)}`;
  const preview = (user, cents) => send(user, `${path}/preview`, { input: { cents } });
  const terms = { fee: 'low', conversationId: chat.id };
  expect(await preview(ines, 60)).toMatchObject({ effect: 'asks_again', preview: 'Risky: 60', terms });
  expect(await preview(ann, 60)).toMatchObject({ preview: 'You pay 60', terms });
  for (const editor of [ann, ines]) expect(JSON.stringify(await preview(editor, 500))).not.toMatch(/Risky|fee/);
  expect([(await preview(dana, 60)).status, (await preview(ines, 'x')).status]).toEqual([404, 422]);
  expect((await collect(chat.audit())).filter(({ type }) => type === 'decision')).toEqual([]);
  // Deleting a conversation erases what this search finds.
  const owned = { query: ownedBy(chat.id, 'steadyhandEditPreview') };
  await expect.poll(() => collect(env.client.temporal.workflow.list(owned))).toHaveLength(5);

  await send(ines, `${path}/decision`, { verdict: 'approve', reason: 'Per the invoice', input: { cents: 500 } });
  const trail = async (user) => (await send(user, `${path}/call`)).approvals;
  await expect
    .poll(() => trail(dana))
    .toMatchObject([
      { outcome: 'replaced', decisions: [{ approver: { id: 'ines' }, reason: 'Per the invoice' }] },
      { outcome: 'pending', input: { cents: 500 }, terms: { fee: 'high' } },
    ]);
  expect(JSON.stringify(await trail(dana))).not.toMatch(/Risky|"low"/);
  expect(JSON.stringify(await trail(ines))).not.toContain('"high"');
  expect(JSON.stringify(await trail(ann))).not.toMatch(/Risky|"ines"|invoice|"cents":500|"high"/);
  for (const stranger of [
    { id: 'bob', tenant },
    { ...ines, tenant: 'other' },
  ])
    expect((await send(stranger, `${path}/call`)).status).toBe(404);
  expect((await preview(ines, 60)).status).toBe(404);
});
