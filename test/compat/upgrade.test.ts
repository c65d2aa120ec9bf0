import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { cp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { connect } from 'steadyhand/client';
import { call, scriptedClaude, testAgent, transcriptProblems } from 'steadyhand/testing';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { collect, resultsOf, textOf } from '../support/agents.ts';
import { runsOf } from '../support/long-conversations.ts';
import { nestedJson, rawCall, rawReply } from '../support/model-rounds.ts';
import { eventually, poll } from '../support/poll.ts';
import { testRecord } from '../support/record.ts';
import { reset, scheduling } from '../support/reset.ts';
import { unpackRelease1 } from './release-1.ts';
import { asking, finance, script, shop } from './shop/shop.mjs';

const user = { id: 'ada' };
let folder;

beforeAll(async () => {
  folder = await unpackRelease1();
  await cp(new URL('shop', import.meta.url), join(folder, 'shop'), { recursive: true });
});
afterAll(() => rm(folder, { recursive: true }));

async function oldClient(temporal) {
  const { connect } = await import(join(folder, 'dist/client/index.js'));
  const client = await connect({ temporal });
  onTestFinished(client.close);
  return client;
}

async function oldWorker(temporal, { model = script, eventsPerRun } = {}) {
  const claude = await scriptedClaude(model);
  onTestFinished(claude.close);
  const child = fork(
    join(folder, 'shop/worker.mjs'),
    [JSON.stringify({ temporal, eventsPerRun, modelUrl: claude.url })],
    {
      // Without the suite's bundle, it builds one of its own workflows.
      env: { ...process.env, STEADYHAND_WORKFLOW_BUNDLE: undefined },
      execArgv: [],
    },
  );
  onTestFinished(() => child.kill('SIGKILL'));
  const [messages, exited] = [[], once(child, 'exit')];
  child.on('message', (message) => messages.push(message));
  return {
    claude,
    reported: (kind) => messages.flatMap((message) => message[kind] ?? []),
    kill: () => child.kill('SIGKILL') && exited,
    async stop() {
      child.disconnect();
      expect(await exited).toEqual([0, null]);
    },
  };
}

test("today's worker finishes what a worker of release 1 left with an approval waiting and writes in doubt", async () => {
  const temporal = { address: process.env.STEADYHAND_TEST_ADDRESS, taskQueue: `upgrade-${randomUUID()}`, tls: false };
  const [old, client] = await Promise.all([oldWorker(temporal), oldClient(temporal)]);
  await eventually(() => expect(old.reported('ready')).toHaveLength(1));
  const opened = await client.conversations.start({ agent: 'clerk', user });
  const message = asking(
    ['refund', { order: 'gated' }],
    ['pay', { order: 'landed', firstAttempt: 'unanswered' }],
    ['pay', { order: 'lost', firstAttempt: 'lost' }],
  );
  await opened.send(message, { messageId: 'first' });
  await eventually(() => expect(old.reported('asked').sort()).toEqual(['landed', 'lost']));
  const { approvals, unknownWrites } = await opened.state();
  expect({ approvals, unknownWrites }).toMatchObject({ approvals: [{ tool: 'refund' }], unknownWrites: [] });
  const vote = (by, id) => by.approvals.decide(approvals[0].id, { verdict: 'approve', approver: finance(id) });
  expect(await vote(client, 'e-1')).toMatchObject({ status: 'recorded', outcome: 'pending' });
  const past = await collect(opened.entries());
  await old.stop();
  expect((await runsOf({ client }, opened.id)).length).toBeGreaterThan(1);
  expect(old.claude.problems).toEqual([]);
  const writes = old.reported('write');
  expect(writes).toMatchObject([{ order: 'landed' }]);

  const reconcile = (_input, { idempotencyKey }) =>
    writes.some((write) => write.idempotencyKey === idempotencyKey)
      ? { status: 'applied', result: 'found in the ledger' }
      : { status: 'not_applied' };
  await using env = await testAgent(shop({ commit: (write) => writes.push(write), reconcile }), { temporal, script });
  const chat = env.client.conversations.get(opened.id);
  expect(await vote(env.client, 'e-2')).toMatchObject({ status: 'recorded', outcome: 'approved' });
  expect(await chat.turn('first').result()).toMatchObject({ status: 'answered', text: 'Done.', unknownWrites: [] });

  expect(writes.map(({ order }) => order).sort()).toEqual(['gated', 'landed', 'lost']);
  const transcript = await chat.transcript();
  expect(transcriptProblems(transcript)).toEqual([]);
  expect(resultsOf(transcript).map(({ content }) => textOf(content))).toEqual([
    'refund gated done',
    'found in the ledger',
    'pay lost done',
  ]);
  expect((await collect(chat.entries())).slice(0, past.length)).toEqual(past);

  const recording = await connect({ temporal, record: testRecord().record });
  onTestFinished(recording.close);
  await poll(() => recording.record.backfill()).toMatchObject({ copied: 1, failed: [] });
  expect((await collect(recording.record.calls({ outcome: 'ok' }))).length).toBe(3);
  expect(await collect(recording.record.approvals())).toMatchObject([{ outcome: 'approved', decisions: [{}, {}] }]);
  const [{ inputTokens }] = await recording.record.usage({ by: 'agent' });
  expect(inputTokens).toBe((await chat.state()).usage.inputTokens);
});

test("the client of release 1 drives today's worker", async () => {
  const writes = [];
  const agent = shop({ commit: ({ order }) => writes.push(order), reconcile: () => ({ status: 'unknown' }) });
  await using env = await testAgent(agent, { script });
  const client = await oldClient(env.temporal);
  const chat = await client.conversations.start({ agent: 'clerk', user });
  const turn = await chat.send(asking(['refund', { order: 'A17' }], ['wire', { order: 'B2', firstAttempt: 'lost' }]));
  await env.waitForApprovals(chat);
  const decide = async (id, input) => {
    const [approval] = await eventually(async () => {
      const { approvals } = await chat.state();
      expect(approvals).toHaveLength(1);
      return approvals;
    });
    return (await client.approvals.decide(approval.id, { verdict: 'approve', approver: finance(id), input })).outcome;
  };
  expect([await decide('e-1', { order: 'A18' }), await decide('e-1'), await decide('e-2')]).toEqual([
    'replaced',
    'pending',
    'approved',
  ]);
  const result = await turn.result();
  expect(result).toMatchObject({ status: 'answered', text: 'Done.', unknownWrites: [{ tool: 'wire' }] });
  const settlement = { outcome: 'not_applied', operator: { id: 'o-1' } };
  expect(await client.unknownWrites.settle(result.unknownWrites[0].id, settlement)).toMatchObject({
    status: 'recorded',
  });
  const long = 'A long message. '.repeat(5_000).trim();
  expect(await (await chat.send(long)).result()).toMatchObject({ status: 'answered' });
  await chat.close();

  expect(writes).toEqual(['A18']);
  expect(await chat.state()).toMatchObject({ status: 'closed' });
  const transcript = await chat.transcript();
  expect(transcript).toEqual(await env.client.conversations.get(chat.id).transcript());
  expect(JSON.stringify(transcript)).toContain(long);
  const types = async (items) => (await collect(items)).map(({ type }) => type);
  expect(await types(chat.audit())).toEqual(expect.arrayContaining(['approval_settled', 'call_finished']));
  expect(await types(chat.events())).toEqual(expect.arrayContaining(['approval_requested', 'turn_finished']));
});

test('the doubtful writes of a conversation that was terminated under release 1 can be settled', async () => {
  const temporal = { address: process.env.STEADYHAND_TEST_ADDRESS, taskQueue: `upgrade-${randomUUID()}`, tls: false };
  const [old, client] = await Promise.all([oldWorker(temporal), oldClient(temporal)]);
  const chat = await client.conversations.start({ agent: 'clerk', user });
  await chat.send(
    asking(['wire', { order: 'a', firstAttempt: 'lost' }], ['pay', { order: 'b', firstAttempt: 'lost' }]),
  );
  await eventually(async () =>
    expect([old.reported('asked'), (await chat.state()).unknownWrites.length]).toEqual([['b'], 1]),
  );
  await client.temporal.workflow.getHandle(chat.id).terminate();
  await old.stop();

  await using env = await testAgent(shop({ commit: () => {} }), { temporal, script });
  const listed = () => collect(env.client.unknownWrites.list());
  await eventually(async () => expect((await listed()).map(({ cause }) => cause)).toEqual(['error', 'terminated']));
  for (const { id } of await listed()) {
    const result = await env.client.unknownWrites.settle(id, { outcome: 'not_applied', operator: { id: 'ops' } });
    expect(result.status).toBe('recorded');
  }
  expect(await listed()).toEqual([]);
});

test('a reset rescues what release 1 left hanging on deep arguments, and the write that had run is unknown', async () => {
  const temporal = { address: process.env.STEADYHAND_TEST_ADDRESS, taskQueue: `upgrade-${randomUUID()}`, tls: false };
  const model = () => rawReply([rawCall('deep', 'wire', `{"order":"A1","x":${nestedJson(2_300)}}`)], 'tool_use');
  const [old, client] = await Promise.all([oldWorker(temporal, { model, eventsPerRun: 2_500 }), oldClient(temporal)]);
  await eventually(() => expect(old.reported('ready')).toHaveLength(1));
  // The first reset forgets the deep reply, and the second keeps it.
  const hung = await Promise.all(
    ['model', 'tool.wire'].map(async (before) => {
      const chat = await client.conversations.start({ agent: 'clerk', user });
      const handle = client.temporal.workflow.getHandle(chat.id);
      await handle.signal('message', { messageId: 'first', content: 'Wire A1.' });
      return { env: { client }, chat, handle, before };
    }),
  );
  await eventually(async () => {
    expect(old.reported('write')).toHaveLength(2);
    for (const { handle } of hung) {
      const { events } = await handle.fetchHistory();
      const sinceWrite = events.slice(events.findLastIndex((event) => event.activityTaskCompletedEventAttributes));
      expect(sinceWrite.some((event) => event.workflowTaskTimedOutEventAttributes)).toBe(true);
      expect(sinceWrite.some((event) => event.workflowTaskCompletedEventAttributes)).toBe(false);
    }
  });
  await old.kill();
  for (const one of hung) await reset(one, scheduling(one.before));

  const writes = [];
  const tryAgain = ({ messages }) =>
    resultsOf(messages).some(({ tool_use_id }) => tool_use_id !== 'deep') ? 'Done.' : call('wire', { order: 'A1' });
  await using env = await testAgent(shop({ commit: (write) => writes.push(write) }), { temporal, script: tryAgain });
  for (const { chat } of hung) {
    const rescued = env.client.conversations.get(chat.id);
    const { idempotencyKey } = old.reported('write').find(({ conversationId }) => conversationId === chat.id);
    expect(await rescued.turn('first').result()).toMatchObject({ status: 'answered', text: 'Done.' });
    const { unknownWrites } = await rescued.state();
    expect(unknownWrites).toMatchObject([{ tool: 'wire', cause: 'reset', idempotencyKey }]);
    const settlement = { outcome: 'applied', operator: { id: 'ops' } };
    expect(await env.client.unknownWrites.settle(unknownWrites[0].id, settlement)).toMatchObject({
      status: 'recorded',
    });
    expect(transcriptProblems(await rescued.transcript())).toEqual([]);
  }
  expect(writes).toEqual([]);
});

test('an agent with no budget, terms, order, untrusted content or guard has the history that it had in release 1', async () => {
  const queue = () => ({ address: process.env.STEADYHAND_TEST_ADDRESS, taskQueue: `same-${randomUUID()}`, tls: false });
  const temporal = queue();
  const [, client] = await Promise.all([oldWorker(temporal, { eventsPerRun: 2_500 }), oldClient(temporal)]);
  await using env = await testAgent(shop({ commit() {} }), { temporal: queue(), script });

  /** Every event but those that depend on timing: workflow tasks, and the hour's timer beside a slow local activity. */
  async function historyWith({ conversations, approvals, temporal: { workflow } }) {
    const chat = await conversations.start({ agent: 'clerk', user });
    const handle = workflow.getHandle(chat.id);
    const hasOpened = async () =>
      (await handle.fetchHistory()).events.some((event) => event.markerRecordedEventAttributes);
    await eventually(async () => expect(await hasOpened()).toBe(true));
    await (await chat.send(asking(['wire', { order: 'plain' }]))).result();
    const turn = await chat.send(asking(['refund', { order: 'gated' }]));
    const approval = await eventually(async () => (await chat.state()).approvals[0] ?? expect.unreachable());
    for (const id of ['e-1', 'e-2']) await approvals.decide(approval.id, { verdict: 'approve', approver: finance(id) });
    await turn.result();
    const hourTimers = new Set();
    return (await handle.fetchHistory()).events.flatMap((event) => {
      const kind = Object.keys(event).find((key) => key.endsWith('EventAttributes'));
      const { activityType, markerName, signalName, timerId, startToFireTimeout } = event[kind];
      if (Number(startToFireTimeout?.seconds) === 3600) hourTimers.add(timerId);
      if (kind.startsWith('workflowTask') || hourTimers.has(timerId)) return [];
      return [kind, activityType?.name ?? markerName ?? signalName].join(' ');
    });
  }

  const [before, today] = await Promise.all([client, env.client].map(historyWith));
  expect(before).toContain('activityTaskScheduledEventAttributes steadyhand.tool.refund');
  expect(today).toEqual(before);
});
