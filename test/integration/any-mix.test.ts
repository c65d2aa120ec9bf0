import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { ToolError } from 'steadyhand';
import { call, fault, reply, testAgent, thinking, transcriptProblems } from 'steadyhand/testing';
import { expect, test } from 'vitest';
import { agent, collect, finance, resultsOf, tool } from '../support/agents.ts';
import { eventually, poll } from '../support/poll.ts';

const [SEED, CONVERSATIONS] = [Number(process.env.SEED ?? 20261225), Number(process.env.RUNS ?? 20)];

const aCall = fc.record({
  name: fc.constantFrom('read', 'write', 'upsert', 'gated', 'later', 'solo', 'missing'),
  how: fc.constantFrom('ok', 'ok', 'ok', 'slow', 'empty', 'no', 'busy', 'drop'),
});
const calls = fc
  .array(aCall, { minLength: 1, maxLength: 4 })
  .map((list) => list.map(({ name, how }) => call(name, { how })));
const STOPS = [
  'max_tokens',
  'refusal',
  'pause_turn',
  'end_turn',
  'schema_enforcement_failed',
  'model_context_window_exceeded',
  'new',
];
const aStep = fc.oneof(
  { weight: 8, arbitrary: calls.map((list) => [thinking('Hm.'), ...list]) },
  { weight: 2, arbitrary: fc.constantFrom('Text', [thinking('Hm.'), ' ', 'Text \ud800'], reply({ content: [] })) },
  {
    weight: 2,
    arbitrary: fc
      .tuple(calls, fc.constantFrom(...STOPS))
      .map(([list, stopReason]) => reply({ content: ['Part', ...list], stopReason })),
  },
  {
    weight: 2,
    arbitrary: fc.constantFrom(
      fault.status(400),
      fault.status(401),
      fault.status(529),
      fault.drop('Hal'),
      fault.streamError(),
    ),
  },
);
const ACTIONS = [
  'send',
  'send',
  'barge',
  'interrupt',
  'approve',
  'approve',
  'approve',
  'edit',
  'deny',
  'garbage',
  'settle',
  'refresh',
];
const aStory = fc.record({
  steps: fc.array(aStep, { minLength: 3, maxLength: 8 }),
  actions: fc.array(fc.tuple(fc.constantFrom(...ACTIONS), fc.nat(600)), { minLength: 5, maxLength: 10 }),
});

test('any mix of replies, faults, decisions and interrupts leaves a valid transcript, and no write runs twice or unapproved', async () => {
  const stories = fc.sample(aStory, { seed: SEED, numRuns: CONVERSATIONS });
  const landed = [];
  const run = async ({ how }, { conversationId, callId }) => {
    if (how === 'no' || how === 'busy') throw new ToolError('No.', { retry: how === 'busy' });
    landed.push(`${conversationId} ${callId}`);
    if (how === 'drop') throw new ToolError('Lost.', { outcome: 'unknown' });
    if (how === 'slow') await sleep(300);
    return how === 'empty' ? '' : 'Done';
  };
  const by = { role: 'finance' };
  const tools = [
    tool('read', { run }),
    tool('write', { effect: 'write', run }),
    tool('upsert', { effect: 'idempotent-write', run }),
    tool('gated', { effect: 'write', run, approval: { by } }),
    tool('later', { effect: 'write', run, approval: { by, background: true } }),
    tool('solo', { run, alone: true }),
  ];
  const config = {
    agents: [agent(tools, { system: (user) => user.id, limits: { rounds: 3, concurrency: 2 } })],
    eventsPerRun: 40,
  };
  const script = (request) => stories[Number(request.system[0].text)].steps.shift() ?? 'The end';
  await using env = await testAgent(config, { script });

  const outcomes = new Set();
  const play = async ({ actions }, index) => {
    const chat = await env.start({ user: { id: String(index) } });
    // On a starved machine a query can time out, which says nothing about the promises.
    const stateNow = () => eventually(() => chat.state());
    const turns = [await chat.send('Start')];
    const decide = async (verdict, more) => {
      for (const { id } of (await stateNow()).approvals)
        await env.client.approvals.decide(id, { verdict, approver: finance(), ...more });
    };
    const act = {
      send: async () => turns.push(await chat.send('More')),
      barge: async () => turns.push(await chat.send('Stop', { whenBusy: 'interrupt' })),
      interrupt: () => chat.interrupt(),
      approve: () => decide('approve'),
      edit: () => decide('approve', { input: { how: 'ok', edited: true } }),
      deny: () => decide('deny'),
      garbage: () => env.client.temporal.workflow.getHandle(chat.id).signal('decision', [index]),
      refresh: () => chat.refresh(),
      async settle() {
        for (const { id } of (await stateNow()).unknownWrites)
          await env.client.unknownWrites.settle(id, { outcome: 'applied', operator: { id: 'o' } });
      },
    };
    for (const [action, wait] of actions) await sleep(wait).then(act[action]);
    turns.push(await chat.send('Last'));
    for (let state = await stateNow(); state.turnId || state.approvals.length > 0; state = await stateNow()) {
      await decide('approve');
      await sleep(300);
    }
    await Promise.all(turns.map((turn) => turn.result()));
    await chat.close();
    await poll(async () => (await stateNow()).status).toBe('closed');

    const [transcript, audit] = [await chat.transcript(), await collect(chat.audit())];
    const of = (type) => audit.filter((record) => record.type === type);
    const ids = (type) => of(type).map(({ callId }) => callId);
    expect(transcriptProblems(transcript), `story ${index}`).toEqual([]);
    expect(resultsOf(transcript).map((result) => result.tool_use_id)).toEqual(ids('call_requested'));
    expect(ids('call_finished').sort()).toEqual(ids('call_requested').sort());
    for (const { callId, tool: name, outcome } of of('call_finished')) {
      const times = landed.filter((entry) => entry === `${chat.id} ${callId}`).length;
      const approved = of('approval_settled').some(
        (record) => record.callId === callId && record.outcome === 'approved',
      );
      outcomes.add(outcome);
      if (['write', 'gated', 'later'].includes(name))
        expect(times, `${name} ${outcome}`).toBeLessThanOrEqual(outcome === 'ok' || outcome === 'unknown' ? 1 : 0);
      if (['gated', 'later'].includes(name) && !approved) expect(times).toBe(0);
      if (outcome === 'ok') expect(times).toBeGreaterThan(0);
    }
  };
  await Promise.all(stories.map(play));
  expect([...outcomes]).toEqual(expect.arrayContaining(['ok', 'error', 'unknown', 'rejected', 'not_run']));
});
