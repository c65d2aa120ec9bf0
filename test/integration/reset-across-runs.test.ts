import { call, testAgent } from 'steadyhand/testing';
import { expect, test } from 'vitest';
import { agent, resultsOf, tool } from '../support/agents.ts';
import { reset, scheduling } from '../support/reset.ts';

test('a reset to the task that continued as new repeats no write of the next run, and doubts none from before', async () => {
  const ran = [];
  const tools = ['mail', 'pay'].map((name) => tool(name, { effect: 'write', run: () => ran.push(name) }));
  const script = ({ messages }) => [call('mail'), call('pay')][resultsOf(messages).length] ?? 'Done';
  await using env = await testAgent({ agents: [agent(tools)], eventsPerRun: 1 }, { script });
  const { conversation: chat, turnId } = await env.ask('Go');

  const runOf = (runId) => env.client.temporal.workflow.getHandle(chat.id, runId);
  let [handle, hasPaid] = [runOf(), false];
  while (!hasPaid) {
    const { events } = await handle.fetchHistory();
    hasPaid = events.some(scheduling('tool.pay'));
    handle = runOf(events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId);
  }
  await reset({ env, chat, handle }, (event) => event.workflowExecutionContinuedAsNewEventAttributes);

  expect((await chat.turn(turnId).result()).unknownWrites).toMatchObject([{ tool: 'pay', cause: 'reset' }]);
  expect(ran).toEqual(['mail', 'pay']);
});
