import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { agentTool, ToolError } from 'steadyhand';
import { connect } from 'steadyhand/client';
import { call, fault, reply, testAgent, thinking } from 'steadyhand/testing';
import { afterAll, describe, expect, test, vi } from 'vitest';
import { agent, collect, finance, tool } from '../support/agents.ts';
import { scriptsByFirstMessage } from '../support/http-api.ts';

const STORY = 'Once upon a time there was a ledger that always balanced, and everyone went home early. '.repeat(2);
const slowly = (content, chunkDelayMs = 30) => reply({ content, chunkDelayMs });
const durable = (events) => events.filter((event) => event.cursor !== undefined);
const types = (events) => events.map((event) => event.type);

/** What a viewer that knows only deltas and resets holds at each reply. */
function applied(events) {
  const replies = [];
  let partial = { text: '', thinking: '' };
  for (const event of events) {
    if (event.type === 'text' || event.type === 'thinking') partial[event.type] += event.delta;
    if (event.type === 'reply') replies.push(partial);
    if (event.type === 'reply' || event.type === 'reset') partial = { text: '', thinking: '' };
  }
  return { replies, partial };
}

async function until(events, type) {
  const seen = [];
  while (seen.at(-1)?.type !== type) {
    const { done, value } = await events.next();
    if (done) throw new Error(`The events ended without ${type}: ${types(seen)}`);
    seen.push(value);
  }
  return seen;
}

async function upTo(events, type) {
  const seen = await until(events, type);
  await events.return();
  return seen;
}

let attempts = 0;
let endRetry;
const retryEnded = new Promise((resolve) => (endRetry = resolve));
const tries = new Map();
const shaky = tool('shaky', {
  async run({ id, failures, hold }) {
    tries.set(id, (tries.get(id) ?? 0) + 1);
    if (tries.get(id) <= failures) throw new ToolError('Busy.', { outcome: 'not_applied', retry: true });
    if (hold) await retryEnded;
    return 'found';
  },
});
const delegating = (name, tools) => agentTool({ agent: agent(tools, { name }), description: 'Use for anything.' });
const clerk = delegating('clerk', [tool('cancel', { effect: 'write', approval: { by: 'user' } })]);
const helper = agent(
  [
    tool('look'),
    shaky,
    delegating('desk', [clerk]),
    tool('big', { run: ({ n }) => String(n).repeat(90_000) }),
    tool('pay', { effect: 'write', approval: { by: { role: 'finance' } } }),
    tool('flaky', {
      effect: 'write',
      run: () => {
        if (++attempts === 1) throw new ToolError('Busy.', { outcome: 'not_applied', retry: true });
        return 'sent';
      },
    }),
  ],
  { stallTimeout: '20s' },
);

const { script, messageFor } = scriptsByFirstMessage();
const env = await testAgent(helper, { script });
afterAll(() => env.close());

async function begin(steps, where = env) {
  const chat = await where.start();
  return { chat, turn: await chat.send(messageFor(...steps)) };
}

describe.concurrent('events', () => {
  test('a turn shows its message, text as it streams, calls and its end', async () => {
    const { chat, turn } = await begin([[thinking('Hm.'), 'Sending.', call('flaky', { to: 'a' })], slowly(STORY)]);
    const events = await collect(turn.events());
    expect(types(durable(events))).toEqual([
      ...['message', 'turn_started', 'reply', 'call_requested', 'call_started', 'call_retried', 'call_finished'],
      ...['reply', 'turn_finished'],
    ]);
    expect(events[0]).toMatchObject({
      text: expect.stringMatching(/^message-/),
      turnId: turn.id,
      at: expect.stringMatching(/^\d{4}-/),
    });
    expect(events.find(({ type }) => type === 'call_finished')).toMatchObject({ outcome: 'ok', result: 'sent' });
    expect(applied(events).replies).toEqual([
      { text: 'Sending.', thinking: 'Hm.' },
      { text: STORY, thinking: '' },
    ]);
    expect(types(events)).not.toContain('reset');
    expect(events.at(-1).result).toEqual(await turn.result());
    expect(durable(await collect(chat.turn(turn.id).events()))).toEqual(durable(events));
  });

  test("a read's retries show while it runs, and those too quick for that show before its end", async () => {
    const calls = [
      call('shaky', { id: 1, failures: 2 }, 'quick'),
      call('shaky', { id: 2, failures: 1, hold: true }, 'slow'),
    ];
    const { turn } = await begin([calls, 'Done.']);
    const seen = [];
    for await (const event of turn.events()) {
      seen.push(event);
      if (event.type === 'call_retried' && event.callId === 'slow') endRetry();
    }
    for (const events of [seen, await collect(turn.events())]) {
      const story = (id) => events.filter(({ callId }) => callId === id).map(({ type, attempt }) => attempt ?? type);
      expect(story('quick')).toEqual(['call_requested', 'call_started', 2, 3, 'call_finished']);
      expect(story('slow')).toEqual(['call_requested', 'call_started', 2, 'call_finished']);
    }
  });

  test('what a sub-agent two levels down asks is shown, also to a late viewer, and then its outcome', async () => {
    const task = messageFor(call('clerk', { task: messageFor(call('cancel', { order: 'A' }), 'Cancelled.') }), 'Done.');
    const { chat, turn } = await begin([call('desk', { task }), 'All done.']);
    const events = turn.events();
    const asked = (await until(events, 'sub_agent_approval')).at(-1);
    const { id, requester } = asked.approval;
    expect(asked).toMatchObject({ turnId: turn.id, outcome: 'pending', approval: { input: { order: 'A' } } });
    expect(await upTo(chat.events({ after: (await chat.state()).cursor }), 'sub_agent_approval')).toEqual([asked]);
    await env.client.approvals.decide(id, { verdict: 'approve', approver: requester });
    expect((await upTo(events, 'call_finished')).map(({ outcome }) => outcome)).toEqual(['approved', 'ok']);
    expect(types(await collect(turn.events()))).not.toContain('sub_agent_approval');
  });

  test('a late viewer gets a snapshot, and an interrupt takes the unstored text back', async () => {
    const { chat, turn } = await begin([fault.stall('Half a thought')]);
    const first = turn.events();
    const seen = [];
    while (applied(seen).partial.text !== 'Half a thought') seen.push(...(await until(first, 'text')));
    const late = chat.events({ after: (await chat.state()).cursor });
    expect((await late.next()).value).toEqual({ type: 'text', turnId: turn.id, delta: 'Half a thought' });
    await chat.interrupt();
    expect(types(await upTo(late, 'turn_finished'))).toEqual(['reset', 'turn_finished']);
    expect(types(await collect(first))).toEqual(['reset', 'turn_finished']);
  });

  test('fifty viewers, one reconnecting, while a decision is sent: nothing missed, repeated or added', async () => {
    const steps = () => [call('pay'), slowly('Paid in full.')];
    const approve = async (chat) => {
      const [{ id }] = await env.waitForApprovals(chat);
      expect(await env.client.approvals.decide(id, { verdict: 'approve', approver: finance() })).toMatchObject({
        status: 'recorded',
      });
    };
    const unwatched = await begin(steps());
    await approve(unwatched.chat);
    await unwatched.turn.result();

    const client = await connect({ temporal: env.temporal });
    const { chat: own } = await begin(steps());
    const chat = client.conversations.get(own.id);
    const viewers = Array.from({ length: 50 }, () => chat.events());
    const before = await Promise.all(viewers.map((viewer) => until(viewer, 'approval_requested')));
    await viewers[0].return();
    const queries = vi.spyOn(client.temporal.workflowService, 'queryWorkflow');
    await approve(own);
    viewers[0] = chat.events({ after: before[0].at(-1).cursor });
    const after = await Promise.all(viewers.map((viewer) => upTo(viewer, 'turn_finished')));
    expect(queries.mock.calls.length).toBeGreaterThan(0);
    expect(queries.mock.calls.length).toBeLessThan(12);

    const whole = durable(await upTo(chat.events(), 'turn_finished'));
    expect(types(whole)).toEqual(expect.arrayContaining(['approval_voted', 'approval_settled', 'call_finished']));
    for (const [n, seen] of before.entries()) {
      expect(durable([...seen, ...after[n]])).toEqual(whole);
      expect(applied(after[n]).replies.at(-1).text).toBe('Paid in full.');
    }
    // Workflow tasks, and all before the first request, are left out: they depend on what arrives together.
    const history = async ({ id }) => {
      const { events } = await client.temporal.workflow.getHandle(id).fetchHistory();
      return events
        .slice(events.findIndex((event) => event.activityTaskScheduledEventAttributes))
        .filter((event) => !Object.keys(event).some((key) => key.startsWith('workflowTask'))).length;
    };
    expect(await history(chat)).toBe(await history(unwatched.chat));
    await client.close();
  });

  test('a viewer that stops reading holds up nobody, and later misses nothing', async () => {
    const calls = [1, 2, 3, 4, 5, 6, 7, 8].map((n) => call('big', { n }));
    const { chat, turn } = await begin([call('pay'), calls, 'Done.']);
    const slow = chat.events();
    const seen = await until(slow, 'approval_requested');
    await env.client.approvals.decide(seen.at(-1).approval.id, { verdict: 'deny', approver: finance() });
    const whole = durable(await collect(turn.events()));
    expect(durable([...seen, ...(await upTo(slow, 'turn_finished'))])).toEqual(whole);
    expect(whole.filter((event) => event.result?.length === 90_000)).toHaveLength(8);
  });

  test('viewers ride out a change of worker and continue-as-new', async () => {
    await using own = await testAgent({ agents: [helper], eventsPerRun: 15 }, { script });
    const { chat, turn } = await begin([call('look'), fault.stall('Lost'), call('look', { n: 2 }), 'Done.'], own);
    const events = chat.events();
    const seen = await until(events, 'text');
    await own.restartWorker();
    await turn.result();
    await chat.close();
    seen.push(...(await collect(events)));
    expect(durable(seen)).toEqual(durable(await collect(chat.events())));
    expect(applied(seen).replies.map(({ text }) => text)).toEqual(['', '', 'Done.']);
    expect(seen.at(-1)).toMatchObject({ type: 'closed', reason: 'closed' });
    const [first] = (await own.client.temporal.workflow.getHandle(chat.id).fetchHistory()).events;
    expect(first.workflowExecutionStartedEventAttributes.continuedExecutionRunId).not.toBe('');
  });

  test('a viewer follows a workflow reset, which makes the log shorter', async () => {
    const { chat, turn } = await begin([call('look'), call('look', { n: 2 }), 'First.', 'Second.']);
    const events = chat.events();
    await until(events, 'turn_finished');
    const { client, temporal } = env;
    const history = await client.temporal.workflow.getHandle(chat.id).fetchHistory();
    const asked = history.events.find((event) => event.activityTaskScheduledEventAttributes);
    await client.temporal.workflowService.resetWorkflowExecution({
      namespace: temporal.namespace,
      workflowExecution: { workflowId: chat.id },
      workflowTaskFinishEventId: asked.activityTaskScheduledEventAttributes.workflowTaskCompletedEventId,
      requestId: turn.id,
    });
    expect((await upTo(events, 'turn_finished')).at(-1).result.text).toBe('Second.');
  });

  test('a terminated turn still ends with turn_finished', async () => {
    const { chat, turn } = await begin([call('pay')]);
    const events = turn.events();
    await until(events, 'approval_requested');
    await env.client.temporal.workflow.getHandle(chat.id).terminate();
    expect((await collect(events)).at(-1).result).toMatchObject({ status: 'failed', reason: 'terminated' });
  });

  test('wrong ids and cursors are named, and an abort ends the wait', async () => {
    const chat = await env.start();
    await expect(collect(env.client.conversations.get('nobody').events())).rejects.toMatchObject({ code: 'not_found' });
    await expect(collect(chat.turn('nothing').events())).rejects.toMatchObject({ code: 'not_found' });
    await expect(collect(chat.events({ after: '3' }))).rejects.toMatchObject({ code: 'invalid_argument' });
    await expect(collect(chat.events({ signal: AbortSignal.timeout(100) }))).rejects.toMatchObject({
      name: 'TimeoutError',
    });
  });
});

// Alone, so that the only request to the scripted Claude is this one.
test('the socket is cut in mid-call and the retry says something else: a reset, then the stored message', async () => {
  let socket;
  const note = (request) => (socket = request.socket);
  subscribe('http.server.request.start', note);
  const { chat, turn } = await begin([fault.stall('The balance is 5'), 'It is 7.']);
  const events = turn.events();
  const seen = await until(events, 'text');
  unsubscribe('http.server.request.start', note);
  socket.destroy();
  seen.push(...(await collect(events)));
  expect(types(seen)).toContain('reset');
  expect(applied(seen).replies).toEqual([{ text: 'It is 7.', thinking: '' }]);
  expect((await chat.transcript()).at(-1).content).toMatchObject([{ text: 'It is 7.' }]);
});
