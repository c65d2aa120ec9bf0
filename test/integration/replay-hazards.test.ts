import { randomBytes, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'steadyhand/client';
import { scriptedClaude, testAgent } from 'steadyhand/testing';
import { createWorker } from 'steadyhand/worker';
import { test } from 'vitest';
import { agent, collect } from '../support/agents.ts';
import { poll } from '../support/poll.ts';
import { latch } from '../support/stage.ts';

/** An idle conversation whose worker has gone, and the next worker, which does not poll yet. */
async function betweenWorkers(onTestFinished) {
  const claude = await scriptedClaude(() => 'Hello');
  const options = {
    temporal: { address: process.env.STEADYHAND_TEST_ADDRESS, taskQueue: randomUUID() },
    encryptionKeys: `k:${randomBytes(32).toString('base64')}`,
  };
  const newWorker = () => createWorker({ ...options, agents: [agent()], anthropic: claude.client });
  const [client, first] = await Promise.all([connect(options), newWorker()]);
  void first.run();
  const chat = await client.conversations.start({ agent: 'helper', user: { id: 'u' } });
  await (await chat.send('One')).result();
  await first.shutdown();
  const next = await newWorker();
  onTestFinished(() => Promise.all([next.shutdown(), client.close(), claude.close()]));
  return { chat, next, handle: client.temporal.workflow.getHandle(chat.id) };
}

test.concurrent('a query that waited for a worker does not run a later signal ahead of its task', async (context) => {
  const { chat, next, handle } = await betweenWorkers(context.onTestFinished);
  const state = chat.state();
  // Nothing shows that a query has reached the task queue. If it has not, the test passes without proving anything.
  await sleep(1500);
  const sentAt = Date.now();
  await handle.signal('message', { messageId: 'two', content: 'Two' });
  void next.run();
  context.expect((await state).id).toBe(chat.id);
  await chat.turn('two').result();
  const accepted = (await collect(chat.entries())).findLast(({ type }) => type === 'message_accepted');
  context.expect(accepted.at).toBeGreaterThanOrEqual(sentAt);
});

test.concurrent('a conversation that was terminated before a task took its last signal can be read', async (context) => {
  const { chat, next, handle } = await betweenWorkers(context.onTestFinished);
  await handle.signal('refresh');
  await handle.terminate();
  void next.run();
  context.expect(await chat.transcript()).toHaveLength(2);
});

test.concurrent('a local activity that outlasts its workflow task replays as it ran', async ({ expect }) => {
  const [reply, secondOpen] = [latch(), latch()];
  const holdSecondOpen = () => ({
    inbound: {
      async execute(input, next) {
        const [{ turnId, needsSetup } = {}] = input.args;
        if (turnId === 'two' && needsSetup === false) await secondOpen.opened;
        return next(input);
      },
    },
  });
  await using env = await testAgent(agent(), {
    script: () => reply.opened.then(() => 'Hello'),
    workerOptions: { interceptors: { activity: [holdSecondOpen] } },
  });
  const chat = await env.start();
  // One turn follows the other at once, so the task between them has no search attribute to change.
  await chat.send('One', { messageId: 'one' });
  const second = await chat.send('Two', { messageId: 'two' });
  reply.open();
  const taskWasForced = async () => {
    const { events } = await env.client.temporal.workflow.getHandle(chat.id).fetchHistory();
    const replied = events.findIndex((event) => event.activityTaskCompletedEventAttributes);
    return replied > 0 && events.slice(replied).some((event) => event.workflowTaskCompletedEventAttributes);
  };
  await poll(taskWasForced, { interval: 250 }).toBe(true);
  secondOpen.open();
  await second.result();

  const asItRan = await collect(chat.entries());
  await env.restartWorker();
  expect(await collect(chat.entries())).toEqual(asItRan);
});

test.concurrent('signals keep their times in a replay when a local activity spans many tasks', async ({ expect }) => {
  const opened = latch();
  const holdOpen = () => ({ inbound: { execute: (input, next) => opened.opened.then(() => next(input)) } });
  const workerOptions = { interceptors: { activity: [holdOpen] } };
  await using env = await testAgent(agent(), { script: ['Hello'], workerOptions });
  const id = randomUUID();
  const handle = await env.client.temporal.workflow.start('steadyhandConversation', {
    workflowId: id,
    taskQueue: env.temporal.taskQueue,
    // The SDK forces a new task after four fifths of this.
    workflowTaskTimeout: '2s',
    args: [{ agent: 'helper', user: { id: 'u' } }],
    memo: { steadyhand: { agent: 'helper', user: { id: 'u' } } },
  });
  const tasks = async () =>
    (await handle.fetchHistory()).events.filter((event) => event.workflowTaskCompletedEventAttributes).length;
  for (const count of [1, 2, 3, 4]) {
    // A refused decision is logged, and sends no command.
    await handle.signal('decision', { decisionId: `d${count}` });
    await poll(tasks, { interval: 200 }).toBeGreaterThanOrEqual(count);
  }
  opened.open();
  const chat = env.client.conversations.get(id);
  await (await chat.send('One')).result();

  const asItRan = await collect(chat.entries());
  expect(asItRan.slice(0, 4).map(({ type }) => type)).toEqual(Array(4).fill('decision'));
  await env.restartWorker();
  expect(await collect(chat.entries())).toEqual(asItRan);
});
