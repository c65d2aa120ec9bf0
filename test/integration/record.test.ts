import { agentTool, ToolError, waitFor } from 'steadyhand';
import { connect } from 'steadyhand/client';
import { sqlRecord } from 'steadyhand/record';
import { call, testAgent } from 'steadyhand/testing';
import { afterAll, describe, test } from 'vitest';
import { z } from 'zod';
import { agent, collect, decoded, finance, resultsOf, textOf, tool } from '../support/agents.ts';
import { runsOf } from '../support/long-conversations.ts';
import { eventually, poll } from '../support/poll.ts';
import { newSqliteUrl } from '../support/record.ts';
import { scheduling } from '../support/reset.ts';
import { latch, stage } from '../support/stage.ts';

const refund = (options = {}) => tool('refund', { effect: 'write', approval: { by: { role: 'finance' } }, ...options });
const brief = async (items) => (await collect(items)).map((one) => `${one.tool} ${one.outcome}`).reverse();
const conversationIn = async (record, id) => (await collect(record.conversations({ id })))[0];
const deliveriesIn = ({ events }) => events.filter(scheduling('record')).length;

/** A message names the tools to call. */
const byName = ({ messages }) =>
  resultsOf(messages.slice(-1)).length > 0 ? 'Done.' : call(textOf(messages.at(-1).content).split(' ')[0], {});

function newRecord(options, finished) {
  const record = sqlRecord({ url: newSqliteUrl(finished), ...options });
  finished(() => record.close());
  return record;
}

describe('a conversation delivers', () => {
  const scenario = stage({ record: newRecord({}, afterAll) });

  scenario(
    'an approval and its decision at once, with secrets masked and no words',
    {
      tools: [
        refund({
          inputSchema: z.object({ cents: z.number(), card: z.string() }),
          secret: ['card'],
          run: () => 'Private result',
        }),
      ],
      script: [call('refund', { cents: 5, card: '4111-1111' }), 'Private answer'],
      user: { id: 'ann', roles: ['Private'] },
    },
    async ({ expect, env, chat, approvals, decide }) => {
      const [{ record }, conversation] = [env.client, chat.id];
      const turn = await chat.send('Private question');
      const [approval] = await approvals();
      const input = { cents: 5, card: '[secret]' };
      await poll(() => collect(record.approvals({ conversation }))).toMatchObject([{ outcome: 'pending', input }]);
      await decide(approval, 'approve', finance());
      const { usage } = await turn.result();
      await poll(() => conversationIn(record, conversation)).toMatchObject({ turns: 1, usage, status: 'open' });
      expect(await collect(record.approvals({ conversation, decidedBy: finance() }))).toMatchObject([
        { id: approval.id, outcome: 'approved', callOutcome: 'ok' },
      ]);
      expect(await record.usage({ by: 'model', conversation })).toMatchObject([
        { key: 'claude-sonnet-5-6', inputTokens: usage.inputTokens, outputTokens: usage.outputTokens },
      ]);
      const stored = [record.store.entries(conversation), record.conversations({ id: conversation })];
      expect(JSON.stringify(await Promise.all(stored.map(collect)))).not.toMatch(/Private|4111-1111/);
      await chat.close();
      await poll(() => conversationIn(record, conversation)).toMatchObject({ status: 'closed' });
    },
  );

  scenario(
    'a turn in one activity, and a single question in none',
    { tools: [tool('lookup')], script: byName },
    async ({ expect, env, chat, ask, handle, agentName }) => {
      const { client } = env;
      await ask('lookup');
      await poll(() => brief(client.record.calls({ conversation: chat.id }))).toEqual(['lookup ok']);
      expect(deliveriesIn(await handle.fetchHistory())).toBe(1);
      const id = `${chat.id}-question`;
      await client.conversations.ask({ id, agent: agentName, user: { id: 'ann' }, message: 'lookup' });
      await poll(() => brief(client.record.calls({ conversation: id }))).toEqual(['lookup ok']);
      expect(deliveriesIn(await client.temporal.workflow.getHandle(id).fetchHistory())).toBe(0);
    },
  );

  scenario(
    'its title, a waiting call, a hand-off and a refused request',
    { tools: [tool('check', { run: () => waitFor() })], script: byName },
    async ({ expect, env, chat }) => {
      const [{ record, calls }, conversation] = [env.client, chat.id];
      const turn = await chat.send('check');
      await poll(() => collect(record.calls({ conversation }))).toMatchObject([{ waited: { kind: 'job' } }]);
      await calls.complete((await chat.state()).waitingCalls[0].completionId, { result: 'Fine' });
      await turn.result();
      const by = { id: 'sam', roles: ['support'] };
      await chat.handOff({ to: { role: 'support' } });
      await chat.say('Hello', { by });
      await chat.say('Hello', { by: { id: 'eve' } }).catch(() => undefined);
      await env.client.temporal.workflow
        .getHandle(chat.id)
        .signal('description', { title: 'A17', labels: { Via: 'web' } });
      await poll(() => collect(record.conversations({ labels: { VIA: 'web' } }))).toMatchObject([
        { id: conversation, title: 'A17', handOff: { to: { role: 'support' }, takenBy: { id: 'sam' } } },
      ]);
      expect(await collect(record.refusals({ conversation }))).toMatchObject([
        { request: 'say', reason: 'not_allowed' },
      ]);
      expect(await brief(record.calls({ conversation }))).toEqual(['check ok']);
    },
  );

  const held = latch();
  scenario(
    'nothing once terminated, so a client copies its write in flight, and then the settlement',
    { tools: [tool('wire', { effect: 'write', run: () => held.opened })], script: [call('wire', {})] },
    async ({ expect, env, chat, audit, handle }) => {
      const [{ record, unknownWrites }, conversation] = [env.client, chat.id];
      await chat.send('Go');
      await poll(() => audit('attempt_started')).toHaveLength(1);
      await handle.terminate();
      held.open();
      const [write] = await eventually(async () => {
        await record.copyCutShort();
        const writes = await collect(record.unknownWrites({ conversation, settled: false }));
        expect(writes).toMatchObject([{ cause: 'terminated' }]);
        return writes;
      });
      await unknownWrites.settle(write.id, { outcome: 'applied', operator: { id: 'ops' } });
      expect(await collect(record.calls({ conversation }))).toMatchObject([{ outcome: 'unknown', settled: 'applied' }]);
    },
  );
});

test.concurrent('a log that crosses runs and segments arrives whole, with its messages if they are asked for', async (t) => {
  const config = { agents: [agent([tool('lookup')])], record: newRecord({ messages: true }, t.onTestFinished) };
  await using env = await testAgent({ ...config, eventsPerRun: 12 }, { script: byName });
  const chat = await env.start();
  const said = [
    'lookup one',
    `lookup ${'x'.repeat(70_000)}`,
    `lookup ${'y'.repeat(60_000)}`,
    `lookup ${'z'.repeat(60_000)}`,
  ];

  for (const message of said) await (await chat.send(message)).result();
  await chat.close();
  const { record } = env.client;
  await poll(() => conversationIn(record, chat.id)).toMatchObject({ status: 'closed', turns: 4 });
  t.expect((await runsOf(env, chat.id)).length).toBeGreaterThan(2);
  t.expect(await brief(record.calls())).toEqual(said.map(() => 'lookup ok'));
  const messages = (await collect(record.messages())).map(({ text }) => text).reverse();
  t.expect(messages).toEqual(said.flatMap((text) => [text, 'Done.']));
});

test.concurrent('a sub-agent is under its parent, paid for once, and deleted with it', async (t) => {
  const clerk = agent([tool('lookup')], { name: 'clerk' });
  const config = {
    agents: [agent([agentTool({ agent: clerk, description: 'Looks up.' })])],
    record: newRecord({}, t.onTestFinished),
  };
  const script = [call('clerk', { task: 'Look' }), call('lookup', {}), 'Found.', 'Done.'];
  await using env = await testAgent(config, { script });
  const { client } = env;
  const { usage } = await client.conversations.ask({
    id: `c-${env.client.taskQueue}`,
    agent: 'helper',
    user: { id: 'ann' },
    message: 'Go',
  });
  const conversation = `c-${client.taskQueue}`;
  await poll(async () => (await brief(client.record.calls({ conversation }))).sort()).toEqual([
    'clerk ok',
    'lookup ok',
  ]);
  t.expect(await collect(client.record.conversations({ parent: conversation }))).toMatchObject([{ agent: 'clerk' }]);
  t.expect(await client.record.usage({ by: 'user' })).toMatchObject([{ key: 'ann', outputTokens: usage.outputTokens }]);
  t.expect(await client.conversations.delete(conversation)).toMatchObject({ subAgents: 1, recorded: 2 });
  t.expect([await collect(client.record.calls()), await client.record.usage({ by: 'day' })]).toEqual([[], []]);
});

test.concurrent('without a record there is no trace of one; a backfill copies the past and starts deliveries', async (t) => {
  const [agents, record] = [[agent([tool('lookup'), refund()])], newRecord({}, t.onTestFinished)];
  await using env = await testAgent({ agents }, { script: byName });
  const [ended, waiting] = [await env.start(), await env.start()];
  await (await ended.send('lookup')).result();
  await ended.close();
  const handle = env.client.temporal.workflow.getHandle(ended.id);
  await handle.result();
  t.expect(decoded(await handle.fetchHistory())).not.toMatch(/steadyhand\.record|"record"/);
  await waiting.send('refund');
  const [approval] = await env.waitForApprovals(waiting);

  await env.restartWorker({ agents, record });
  const client = await connect({ temporal: env.temporal, record });
  t.onTestFinished(client.close);
  await poll(() => collect(client.conversations.list())).toHaveLength(2);
  t.expect(await client.record.backfill()).toMatchObject({ copied: 2, skipped: 0, failed: [] });
  t.expect(await client.record.backfill()).toMatchObject({ copied: 1, skipped: 1, failed: [] });
  t.expect(await brief(client.record.calls())).toEqual(['lookup ok', 'refund undefined']);
  await client.approvals.decide(approval.id, { verdict: 'deny', approver: finance() });
  await poll(() => brief(client.record.calls())).toEqual(['lookup ok', 'refund denied']);
});

test.concurrent('a settlement that missed the record is copied later, and what is then pruned stays out', async (t) => {
  const lose = tool('lose', {
    effect: 'write',
    run: () => Promise.reject(new ToolError('Lost.', { outcome: 'unknown' })),
  });
  await using env = await testAgent(agent([lose]), { script: byName });
  const record = newRecord({}, t.onTestFinished);
  const newClient = async () => {
    const client = await connect({ temporal: env.temporal, record });
    t.onTestFinished(client.close);
    return client;
  };
  const client = await newClient();
  const unsettled = () => collect(client.record.unknownWrites({ settled: false }));
  const settlement = { outcome: 'applied', operator: { id: 'ops' } };
  const restartCopier = async () => (await newClient()).record.copyCutShort();
  const backfill = () => client.record.backfill();

  for (const catchUp of [backfill, restartCopier, (id) => client.unknownWrites.settle(id, settlement)]) {
    const chat = await env.start();
    const [{ id }] = (await (await chat.send('lose')).result()).unknownWrites;
    await client.temporal.workflow.getHandle(chat.id).terminate();
    await poll(() => restartCopier().then(unsettled)).toMatchObject([{ id }]);
    t.expect(await backfill()).toMatchObject({ copied: 0 });
    await env.client.unknownWrites.settle(id, settlement);
    await catchUp(id);
    t.expect(await unsettled()).toEqual([]);
  }

  t.expect(await record.prune(Date.now() + 1)).toBe(3);
  await restartCopier();
  await backfill();
  t.expect(await collect(client.record.conversations())).toEqual([]);
  t.expect(await client.record.backfill({ from: 0 })).toMatchObject({ copied: 3 });
});
