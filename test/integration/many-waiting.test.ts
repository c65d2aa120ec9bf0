import { waitFor } from 'steadyhand';
import { call, testAgent } from 'steadyhand/testing';
import { expect, test } from 'vitest';
import { agent, tool } from '../support/agents.ts';
import { newsIn } from '../support/commanded-model.ts';
import { eventually } from '../support/poll.ts';
import { waitingCalls } from '../support/waking.ts';

const [CONVERSATIONS, CALLS] = [20, 50];

test('1,000 waiting calls hold no activity slot, and their histories do not grow', async () => {
  const tools = [tool('job', { run: () => waitFor() }), tool('look')];
  const jobs = Array.from({ length: CALLS }, (_, n) => call('job', { n }));
  const script = (request) => ({ Jobs: jobs, Look: call('look') })[newsIn(request).at(-1)] ?? 'Done.';
  const workerOptions = { maxConcurrentActivityTaskExecutions: 8 };
  await using env = await testAgent(agent(tools, { limits: { calls: CALLS } }), { script, workerOptions });
  const chats = await Promise.all(Array.from({ length: CONVERSATIONS }, () => env.start()));
  const turns = [];
  for (const chat of chats) {
    turns.push(await chat.send('Jobs'));
    await waitingCalls(chat, CALLS);
  }
  const measure = () =>
    Promise.all(
      chats.map(async ({ id }) => {
        const { runId, historyLength, raw } = await env.client.temporal.workflow.getHandle(id).describe();
        expect([raw.pendingActivities, raw.pendingWorkflowTask]).toEqual([[], null]);
        return [runId, historyLength];
      }),
    );
  const before = await eventually(measure);

  expect((await env.ask('Look')).text).toBe('Done.');
  await env.restartWorker();
  const waiting = await Promise.all(chats.map((chat) => waitingCalls(chat, CALLS)));
  expect(await measure()).toEqual(before);
  // Only each call's expiry can wake a conversation, in seven days.
  const { events } = await env.client.temporal.workflow.getHandle(chats[0].id).fetchHistory();
  const timers = events.flatMap((event) => event.timerStartedEventAttributes ?? []).slice(-CALLS);
  expect(Math.min(...timers.map(({ startToFireTimeout }) => Number(startToFireTimeout.seconds)))).toBeGreaterThan(
    6 * 86_400,
  );

  for (const { completionId } of waiting[0]) await env.client.calls.complete(completionId, { result: 'ok' });
  expect((await turns[0].result()).text).toBe('Done.');
});
