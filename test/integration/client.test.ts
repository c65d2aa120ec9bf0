import { randomBytes, randomUUID } from 'node:crypto';
import { ExternalStorage, StorageDriverClaim } from '@temporalio/common';
import { agentTool } from 'steadyhand';
import { connect } from 'steadyhand/client';
import { createServer } from 'steadyhand/server';
import { call, fault, testAgent } from 'steadyhand/testing';
import { afterAll, describe, test } from 'vitest';
import { z } from 'zod';
import { agent, collect, finance, tool } from '../support/agents.ts';
import { scriptsByFirstMessage } from '../support/http-api.ts';
import { eventually } from '../support/poll.ts';
import { reset, scheduling } from '../support/reset.ts';
import { poison } from '../support/stuck.ts';

const stored = new Map();
const driver = {
  name: 'memory',
  type: 'memory',
  store: async (_, payloads) =>
    payloads.map((payload) => {
      const key = randomUUID();
      stored.set(key, payload);
      return new StorageDriverClaim({ key });
    }),
  retrieve: async (_, claims) => claims.map(({ claimData }) => stored.get(claimData.key)),
};
const dataConverter = { externalStorage: new ExternalStorage({ drivers: [driver], payloadSizeThreshold: 3_000 }) };

const pay = tool('pay', { effect: 'write', approval: { by: { role: 'finance', count: 2 } } });
const helper = agent([
  pay,
  tool('look'),
  agentTool({ agent: agent([pay, tool('look')], { name: 'clerk' }), description: 'Use to pay.' }),
]);
const typed = agent([], { name: 'typed', output: z.object({ score: z.int() }) });
const { script, messageFor } = scriptsByFirstMessage();
const encryptionKeys = `k:${randomBytes(32).toString('base64')}`;
const env = await testAgent({ agents: [helper, typed] }, { script, encryptionKeys, temporal: { dataConverter } });
const server = createServer({ client: env.client, agents: [helper, typed], authenticate: () => ({ id: 'test-user' }) });
const warnings = [];
const noteWarning = ({ message }) => warnings.push(message);
process.on('warning', noteWarning);
afterAll(() => {
  process.off('warning', noteWarning);
  return env.close();
});

const handleOf = ({ id }) => env.client.temporal.workflow.getHandle(id);
const get = (path, headers) => server.fetch(new Request(`http://localhost/v1/conversations/${path}`, { headers }));

async function begin(...steps) {
  const chat = await env.start();
  return { chat, turn: await chat.send(messageFor(...steps)) };
}

/** Reads on to the first event that matches, and leaves the loop open. */
async function upTo(events, matches) {
  const seen = [];
  do seen.push((await events.next()).value);
  while (!matches(seen.at(-1)));
  return seen;
}

describe.concurrent('a client', () => {
  test('learns the outcome of 5,000 messages at once, and signals few that are refused', async ({ expect }) => {
    const { chat } = await begin(call('pay'));
    await env.waitForApprovals(chat);
    const outcomes = (count, options) =>
      Promise.all(
        Array.from({ length: count }, (_, n) =>
          chat.send('More', options(n)).then(
            ({ acceptance }) => acceptance,
            ({ code }) => code,
          ),
        ),
      );
    expect(new Set(await outcomes(500, () => ({ whenBusy: 'refuse' })))).toEqual(new Set(['busy']));
    const burst = await outcomes(5_000, (n) => (n % 4_000 === 0 ? { messageId: 'twice' } : {}));
    expect(burst).toEqual(burst.map((_, n) => (n < 100 || n === 4_000 ? 'accepted' : 'queue_full')));
    const refused = (await collect(chat.audit())).filter(({ type }) => type === 'message_refused');
    expect(refused.length).toBeLessThanOrEqual(3);
    await handleOf(chat).terminate();
  });

  test('says why a workflow task keeps failing', async ({ expect }) => {
    const id = randomUUID();
    const question = { agent: 'helper', id, user: { id: 'u' }, message: messageFor(fault.stall('')) };
    const asking = env.client.conversations.ask({ ...question, whenStuck: 'throw' }).catch((error) => error);
    const chat = env.client.conversations.get(id);
    await eventually(() => chat.state());
    const waiting = chat.turn('question').result();
    await poison(env, chat);
    const why = expect.stringMatching(/task keeps failing.*lost/);
    expect(await asking).toMatchObject({ code: 'stuck', message: why });
    const events = chat.turn('question').events();
    expect((await events.next()).value).toEqual({ type: 'stuck', detail: why });
    await eventually(() => expect(warnings.filter((message) => message.includes(id))).toEqual([why]));
    await handleOf(chat).terminate();
    expect(await waiting).toMatchObject({ reason: 'terminated' });
    expect((await collect(events)).at(-1).type).toBe('turn_finished');
  });

  test('streams text that went to external storage', async ({ expect }) => {
    const text = 'word '.repeat(1_000);
    const { chat, turn } = await begin(fault.stall(text));
    let partial = '';
    for await (const event of turn.events()) {
      if (event.type === 'text') partial += event.delta;
      if (partial.length > 4_000) break;
    }
    expect(text.startsWith(partial)).toBe(true);
    await chat.close();
  });

  test("finds nothing of another task queue's conversation", async ({ expect, onTestFinished }) => {
    const { chat, turn } = await begin(call('pay'));
    const [approval] = await env.waitForApprovals(chat);
    const other = await connect({ temporal: { ...env.temporal, taskQueue: randomUUID() } });
    onTestFinished(other.close);
    const foreign = other.conversations.get(chat.id);
    const calls = [
      ...['state', 'transcript', 'interrupt', 'refresh', 'close'].map((name) => foreign[name]()),
      ...[foreign.audit(), foreign.events(), foreign.turn(turn.id).events()].map(collect),
      foreign.send('Hello'),
      foreign.turn(turn.id).result(),
      other.conversations.delete(chat.id),
    ];
    const codes = await Promise.all(calls.map((one) => one.catch(({ code }) => code)));
    expect(codes).toEqual(calls.map(() => 'not_found'));
    expect([await other.conversations.find(chat.id), await other.approvals.get(approval.id)]).toEqual([
      undefined,
      undefined,
    ]);
    expect(await other.approvals.decide(approval.id, { verdict: 'deny', approver: finance() })).toMatchObject({
      status: 'not_found',
    });
    await expect(
      other.conversations.start({ agent: 'helper', id: chat.id, user: { id: 'test-user' } }),
    ).rejects.toMatchObject({ code: 'id_taken' });
    expect([await collect(other.conversations.list()), await collect(other.approvals.list())]).toEqual([[], []]);
    expect((await chat.state()).approvals).toEqual([approval]);
    await other.close();
    await expect(foreign.state()).rejects.toMatchObject({ code: 'closed' });
  });

  test('refuses unknown options and values that are nested too deep', async ({ expect }) => {
    const { conversations, approvals, unknownWrites } = env.client;
    const { chat, turn } = await begin(call('pay'));
    const [approval] = await env.waitForApprovals(chat);
    const start = { agent: 'helper', user: { id: 'u' } };
    const typo = { tenantId: 't' };
    for (const attempt of [
      () => connect(typo),
      () => connect({ temporal: typo }),
      () => conversations.start({ ...start, ...typo }),
      () => conversations.start({ ...start, priority: typo }),
      () => conversations.ask({ ...start, message: 'Hi', ...typo }),
      () => chat.send('Hi', typo),
      () => chat.setToken({ value: 'v', ...typo }),
      () => turn.result(typo),
      () => unknownWrites.settle('a~b', typo),
      ...[conversations, approvals, unknownWrites].map((one) => () => collect(one.list(typo))),
      ...[chat, turn].map((one) => () => collect(one.events(typo))),
    ]) {
      await expect(attempt(), String(attempt)).rejects.toMatchObject({
        code: 'invalid_argument',
        message: expect.stringContaining('"tenantId"'),
      });
    }
    await expect(collect(conversations.list({ tenant: '' }))).rejects.toMatchObject({ code: 'invalid_argument' });
    await eventually(async () => expect(await collect(conversations.list({ user: undefined }))).not.toEqual([]));
    expect(warnings.filter((message) => message.includes('user: undefined'))).toHaveLength(1);

    const circle = {};
    circle.self = circle;
    const nested = (depth) => JSON.parse(`${'{"a":'.repeat(depth)}1${'}'.repeat(depth)}`);
    for (const deep of [...[65, 100, 3_000, 50_000].map(nested), circle, { big: 1n }]) {
      const decision = { verdict: 'approve', approver: finance(), input: deep };
      expect(await approvals.decide(approval.id, decision)).toMatchObject({ status: 'invalid' });
      const settlement = { outcome: 'applied', operator: { id: 'o', deep } };
      expect(await unknownWrites.settle(`${chat.id}~w`, settlement)).toMatchObject({ status: 'invalid' });
      for (const attempt of [
        () => chat.send([{ type: 'text', text: 'Hi', citations: deep }]),
        () => conversations.start({ ...start, user: { id: 'u', deep } }),
        () => collect(approvals.list({ approver: { id: 'u', deep } })),
      ]) {
        await expect(attempt()).rejects.toMatchObject({ code: 'invalid_argument' });
      }
    }
    expect((await chat.state()).approvals).toEqual([approval]);
  });

  test("gives a conversation's last activity as updatedAt", async ({ expect }) => {
    const user = { id: randomUUID() };
    const chat = await env.start({ user });
    await (await chat.send(messageFor('One.', 'Two.'))).result();
    const before = new Date().toISOString();
    await (await chat.send('Again')).result();
    const found = await chat.state().then(() => env.client.conversations.find(chat.id));
    expect(found.updatedAt >= before).toBe(true);
    await eventually(async () => expect(await collect(env.client.conversations.list({ user }))).toEqual([found]));
  });

  test('shows viewers only the answer that fits the output schema', async ({ expect }) => {
    const chat = await env.start({ agent: 'typed' });
    const live = collect(
      (await chat.send(messageFor('Wrong '.repeat(200), '{"score":"Wrong"}', '{"score":1}'))).events(),
    );
    for (const events of [await live, await collect(chat.events({ until: (await chat.state()).cursor }))]) {
      expect(JSON.stringify(events)).not.toContain('Wrong');
      expect(events.filter(({ type }) => type === 'reply')).toMatchObject([{ text: '{"score":1}' }]);
    }
    expect((await (await get(chat.id)).json()).messages.slice(1)).toMatchObject([{ text: '{"score":1}' }]);
  });

  test("streams a sub-agent's votes, and audits its work under the parent's call", async ({ expect }) => {
    const tasks = [messageFor(call('pay'), 'Paid.'), messageFor(call('look'), 'Seen.')];
    const { chat, turn } = await begin(
      tasks.map((task) => call('clerk', { task })),
      'Done.',
    );
    const events = turn.events();
    const next = async () => (await upTo(events, ({ type }) => type === 'sub_agent_approval')).at(-1);
    const { approval } = await next();
    for (const [id, outcome] of [
      ['e-1', 'pending'],
      ['e-2', 'approved'],
    ]) {
      await env.client.approvals.decide(approval.id, { verdict: 'approve', approver: finance(id) });
      const event = await next();
      expect([event.outcome, event.approval.votes.at(-1).approver.id]).toEqual([outcome, id]);
    }
    await collect(events);
    const audit = await collect(chat.audit());
    const [paying, looking] = audit
      .filter(({ type }) => type === 'call_requested')
      .map(({ callId }) =>
        audit.filter((one) => one.type === 'sub_agent' && one.callId === callId).map(({ record }) => record),
      );
    expect(paying.filter(({ type }) => /^(decision|approval_settled|call_finished)$/.test(type))).toMatchObject([
      { decision: { approver: { id: 'e-1' } } },
      { decision: { approver: { id: 'e-2' } } },
      { outcome: 'approved' },
      { tool: 'pay', outcome: 'ok' },
    ]);
    expect(looking.filter(({ type }) => type === 'call_finished')).toMatchObject([{ tool: 'look' }]);
  });

  test('tells a viewer whose cursor is from before a reset to start over, once for each reset', async ({ expect }) => {
    const { chat, turn } = await begin('First.', call('look'), call('look', { n: 2 }), 'Second.', 'Third.');
    await turn.result();
    let { cursor } = await chat.state();
    const saved = cursor;
    for (const text of ['Second.', 'Third.']) {
      await reset({ env, chat, handle: handleOf(chat) }, scheduling('model'));
      const events = chat.events({ after: cursor });
      const seen = await upTo(events, ({ type }) => type === 'turn_finished');
      await events.return();
      expect(seen.slice(0, 2).map(({ type }) => type)).toEqual(['start_over', 'message']);
      expect(seen.at(-1).result.text).toBe(text);
      ({ cursor } = await chat.state());
      expect(await collect(chat.events({ after: seen.at(-1).cursor, until: cursor }))).toEqual([]);
    }
    await chat.close();
    const frames = await (await get(`${chat.id}/events`, { 'last-event-id': String(saved) })).text();
    expect(frames).toMatch(/id: \d+\nevent: start_over\n.*event: message\n.*Third/s);
  });
});
