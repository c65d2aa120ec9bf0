import { defineBudget, defineGuard, ToolError } from 'steadyhand';
import { createServer } from 'steadyhand/server';
import { call, testAgent } from 'steadyhand/testing';
import { afterAll, describe, expect, test } from 'vitest';
import { agent, tool } from '../support/agents.ts';
import { cliProject, temporalVariables } from '../support/cli.ts';
import { listen, scriptsByFirstMessage } from '../support/http-api.ts';
import { poll } from '../support/poll.ts';
import { chatClient } from '../support/use-chat.ts';

const prices = new Map();
const spends = (options) => [
  { budget: defineBudget({ per: 'tenant', limit: 777, ...options }), amount: ({ cents }) => cents },
];
const tools = [
  tool('pay', {
    effect: 'write',
    spends: spends({ name: 'payouts' }),
    run: () => Promise.reject(new ToolError('Lost.', { outcome: 'unknown' })),
  }),
  tool('wire', { effect: 'write', spends: spends({ name: 'wires', over: { role: 'finance' } }) }),
  tool('refund', {
    effect: 'write',
    terms: (_, { user }) => ({ cents: prices.get(user.id) }),
    approval: { by: 'user', editable: false },
  }),
];
const hide = ({ text }) =>
  text.includes('!') ? { block: 'Not that.\u001b[2J' } : { replace: text.replace('4242-4242', '****') };
const guards = [defineGuard({ name: 'no-cards', message: hide })];
const agents = [
  agent(tools, { guards, reveal: { results: true } }),
  agent(tools, { guards, name: 'open', reveal: { results: true, rules: true } }),
];
const { script, messageFor } = scriptsByFirstMessage();
const [env, project] = await Promise.all([testAgent({ agents }, { script }), cliProject()]);
const authenticate = ({ headers }) => ({ id: headers.get('x-user'), roles: [headers.get('x-user')] });
const site = await listen(createServer({ client: env.client, agents, authenticate }).fetch);
afterAll(() => {
  site.close();
  return Promise.all([env.close(), project.close()]);
});

const get = (path, user) => fetch(`${site.url}/v1/${path}`, { headers: { 'x-user': user } });
const json = async (...args) => (await get(...args)).json();

async function converse(agentName, user, ...messages) {
  const chat = await env.start({ agent: agentName, user: { id: user } });
  for (const message of messages) await (await chat.send(message)).result();
  await chat.close();
  return { chat, events: await (await get(`conversations/${chat.id}/events`, user)).text() };
}

describe.concurrent('policy at the front ends', () => {
  test('a user is told the kind of rule, and its name and standing only if the agent reveals them', async () => {
    const messages = () => [messageFor(call('pay', { cents: 900 }), 'No', 'Noted'), 'Card 4242-4242', 'Ha!'];
    const [quiet, open] = await Promise.all(['helper', 'open'].map((name) => converse(name, 'c-1', ...messages())));
    expect(quiet.events).toMatch(/"rule":{"kind":"budget"}.*message_guarded.*"text":"Card \*{4}".*"reason":"guard"/s);
    expect(quiet.events).not.toMatch(/payouts|777 left|no-cards/);
    expect(open.events).toMatch(/777 left.*"name":"payouts".*"name":"no-cards"/s);
    expect((await json(`conversations/${quiet.chat.id}`, 'c-1')).messages.slice(2)).toMatchObject([
      { role: 'user', text: 'Card ****', guarded: 'replaced' },
      { role: 'assistant', text: 'Noted' },
      { role: 'user', text: '', guarded: 'blocked' },
      { role: 'assistant', text: expect.stringContaining('Not that.') },
    ]);
    const { stdout } = await project.run(['show', quiet.chat.id], { env: temporalVariables(env.temporal) });
    expect(stdout).toMatch(/Card \*{4}.*budget "payouts" +pay ended as not_run.*refused: Not that.\\u001b/s);
  });

  test("staff see a tenant's budget and operators an unknown write's holds, and the requester neither", async () => {
    const chat = await env.start({ user: { id: 'c-2' } });
    await chat.send(messageFor(call('wire', { cents: 900 })));
    const [{ id }] = await env.waitForApprovals(chat);
    expect((await json(`approvals/${encodeURIComponent(id)}`, 'finance')).budgets).toMatchObject([{ left: 777 }]);
    expect((await json(`conversations/${chat.id}`, 'c-2')).approvals[0]).not.toHaveProperty('budgets');

    const payer = await env.start({ user: { id: 'c-3' } });
    const turn = await payer.send(messageFor(call('pay', { cents: 0 }), 'Unknown'));
    await turn.result();
    await poll(async () => (await json('unknown-writes', 'operator')).unknownWrites[0]?.holds).toEqual([
      { name: 'payouts', amount: 0 },
    ]);
    expect(await (await get(`conversations/${payer.id}`, 'c-3')).text()).not.toContain('payouts');
  });

  test('useChat asks again when the terms change, and shows what a guard says', async () => {
    const page = chatClient(site.url, { user: 'c-4', body: { agent: 'helper' } });
    const parts = (type) => page.lastMessage.parts.filter((part) => part.type === type);
    async function confirm() {
      const [{ approval }] = parts('tool-refund');
      await page.addToolApprovalResponse({ id: approval.id, approved: true });
      await poll(() => [page.status, parts('tool-refund')[0].state]).toEqual([
        'ready',
        expect.stringMatching(/requested|available/),
      ]);
    }
    prices.set('c-4', 40);
    await page.sendMessage({ text: messageFor(call('refund'), 'Refunded') });
    prices.set('c-4', 400);
    await confirm();
    expect(parts('data-approval').map(({ data }) => data)).toMatchObject([
      { terms: { cents: 40 }, outcome: 'replaced', rule: { kind: 'terms' } },
      { terms: { cents: 400 }, outcome: 'pending', editable: [false] },
    ]);
    await confirm();
    expect(parts('text')).toMatchObject([{ text: 'Refunded' }]);

    await page.sendMessage({ text: 'Ha!' });
    expect(page.error).toBeUndefined();
    expect(parts('data-guarded-message')).toHaveLength(1);
    expect(parts('text')).toMatchObject([{ text: expect.stringContaining('Not that.') }]);
    expect(page.lastMessage.metadata).toMatchObject({ status: 'refused', rule: { kind: 'guard' } });
  });

  test('the terminal chat prints what a guard says as the answer', async () => {
    const options = { input: 'Ha!\n', env: temporalVariables(env.temporal) };
    const { stdout, stderr } = await project.run(['chat', 'helper', '--user', 'c-5'], options);
    expect(stdout, stderr).toBe('Not that.\\u001b[2J\n');
  });
});
