import { agentTool } from 'steadyhand';
import { call, testAgent } from 'steadyhand/testing';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { agent, collect, finance, resultsOf, textOf, tool } from '../support/agents.ts';
import { eventually, poll } from '../support/poll.ts';
import { reset } from '../support/reset.ts';

// Each test is its own user and tenant. The message is the name of the tool that the clerk is to call.
const parcels = [];
const send = (_, { user }) => `Parcel ${parcels.push(user.id)}`;
const sent = (id) => parcels.filter((one) => one === id).length;
const tools = [
  tool('send', { effect: 'write', run: send }),
  tool('send_insured', { effect: 'write', run: send, approval: { by: { role: 'finance' } } }),
];
const front = agent([agentTool({ agent: agent(tools, { name: 'clerk', system: 'Clerk' }), description: 'Sends.' })]);

function script({ system, messages }) {
  const [asked, [result]] = [textOf(messages[0].content), resultsOf(messages)];
  if (result) return textOf(result.content);
  return textOf(system) === 'Clerk' ? call(asked) : call('clerk', { task: asked });
}

let env;
beforeAll(async () => {
  env = await testAgent({ agents: [front], eventsPerRun: 60 }, { script });
});
afterAll(() => env.close());

async function begin(id, message) {
  const chat = await env.start({ user: { id, tenant: id } });
  const handle = env.client.temporal.workflow.getHandle(chat.id);
  return { env, chat, handle, turn: await chat.send(message) };
}

async function approvalOf(tenant) {
  const list = () => collect(env.client.approvals.list({ role: 'finance', tenant }));
  await poll(list, { interval: 200 }).toHaveLength(1);
  return (await list())[0];
}
const approve = ({ id }, tenant) =>
  env.client.approvals.decide(id, { verdict: 'approve', approver: { ...finance(), tenant } });
const statusOf = async (id) => (await env.client.temporal.workflow.getHandle(id).describe()).status.name;

async function continueAsNew({ handle }) {
  const { runId } = await handle.describe();
  while ((await handle.describe()).runId === runId) await handle.signal('refresh');
  return runId;
}

const childStart = (event) => event.startChildWorkflowExecutionInitiatedEventAttributes;

describe.concurrent('a reset of the parent', () => {
  test('to the task that started a sub-agent does not send its parcel again', async ({ expect }) => {
    const scene = await begin('start', 'send');
    await scene.turn.result();
    await reset(scene, childStart);
    const { unknownWrites } = await scene.chat.turn(scene.turn.id).result();
    expect(unknownWrites).toMatchObject([{ tool: 'clerk', cause: 'reset', input: { task: 'send' } }]);
    expect(sent('start')).toBe(1);
  });

  test('ends a sub-agent that it forgets, though that was detached', async ({ expect }) => {
    const scene = await begin('forgot', 'send_insured');
    const approval = await approvalOf('forgot');
    const runId = await continueAsNew(scene);
    await reset({ ...scene, handle: env.client.temporal.workflow.getHandle(scene.chat.id, runId) }, childStart);
    expect((await scene.chat.turn(scene.turn.id).result()).unknownWrites).toMatchObject([{ tool: 'clerk' }]);
    await eventually(async () => expect(await statusOf(approval.conversationId)).not.toBe('RUNNING'));
    expect(sent('forgot')).toBe(0);
  });

  test.for(['attached', 'detached'])(
    'to a task in which an %s sub-agent ran gets its result',
    async (id, { expect }) => {
      const scene = await begin(id, 'send_insured');
      const approval = await approvalOf(id);
      await scene.handle.signal('refresh');
      await scene.chat.state();
      const { runId } = await scene.handle.describe();
      if (id === 'detached') await continueAsNew(scene);
      await approve(approval, id);
      const { text } = await scene.turn.result();
      const handle = env.client.temporal.workflow.getHandle(scene.chat.id, runId);
      const { events } = await handle.fetchHistory();
      const refreshed = events.find(
        (event) => event.workflowExecutionSignaledEventAttributes?.signalName === 'refresh',
      );
      const after = events.find(
        (event) => event.workflowTaskCompletedEventAttributes && +event.eventId > +refreshed.eventId,
      );
      await reset({ ...scene, handle }, (event) => +event.eventId > +after.eventId);
      expect(await scene.chat.turn(scene.turn.id).result()).toMatchObject({ text, unknownWrites: [] });
      expect(sent(id)).toBe(1);
    },
  );
});

test.concurrent('a parent continues as new twice while its sub-agent waits, and viewers still see the approval', async ({
  expect,
}) => {
  const scene = await begin('moves', 'send_insured');
  const approval = await approvalOf('moves');
  await continueAsNew(scene);
  await continueAsNew(scene);
  for await (const event of scene.chat.events()) {
    if (event.type !== 'sub_agent_approval') continue;
    expect(event.approval.id).toBe(approval.id);
    break;
  }
  expect(await approve(approval, 'moves')).toMatchObject({ status: 'recorded' });
  expect(await scene.turn.result()).toMatchObject({ status: 'answered', text: expect.stringMatching(/^Parcel/) });
  expect(sent('moves')).toBe(1);
});
