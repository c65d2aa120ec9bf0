import { randomBytes } from 'node:crypto';
import { Client } from '@temporalio/client';
import { agentTool, defineBudget, ToolError } from 'steadyhand';
import { call, fault, testAgent } from 'steadyhand/testing';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { readStanding, reserve, settle } from '../../dist/temporal/ledgers.js';
import { agent, collect, decoded, textOf, tool } from '../support/agents.ts';
import { eventually, poll } from '../support/poll.ts';
import { reset, scheduling } from '../support/reset.ts';

const paid = [];
const spending = (name, per, limit = 1000) => ({ budget: defineBudget({ name, per, limit }), amount: () => 400 });
const run = (_, { idempotencyKey }) => paid.push(idempotencyKey);
const reconcile = (_, { idempotencyKey }) => ({ status: paid.includes(idempotencyKey) ? 'applied' : 'not_applied' });
const pay = tool('pay', {
  effect: 'write',
  run,
  reconcile,
  spends: [spending('mine', 'user'), spending('chat', 'conversation')],
});
const tools = [
  pay,
  tool('free', { effect: 'write', run }),
  tool('share', { effect: 'write', spends: [spending('ours', 'tenant', ({ tenant }) => (tenant ? 500 : undefined))] }),
];
const lose = tool('lose', {
  effect: 'write',
  spends: pay.spends,
  run: () => Promise.reject(new ToolError('Lost.', { outcome: 'unknown' })),
});
const sub = agentTool({ agent: agent([lose], { name: 'sub' }), description: 'Delegates.' });
const limits = { user: { dollars: 5, window: '24h' }, tenant: { dollars: 50 } };

/** A message names a tool to call, and what follows a space is a sub-agent's task. */
function script({ messages }) {
  const { content } = messages.at(-1);
  if (content[0]?.type === 'tool_result') return 'Done';
  const [name, task] = textOf(content).split(' ');
  if (name === 'stall') return fault.stall('Half an ans');
  return name === 'hello' ? 'Hello' : call(name, task ? { task } : {});
}

let env;
beforeAll(async () => {
  const agents = [agent([...tools, sub]), agent([sub], { name: 'metered', limits })];
  env = await testAgent({ agents }, { script, encryptionKeys: `k:${randomBytes(32).toString('base64')}` });
});
afterAll(() => env.close());

async function chatOf(user, agentName = 'helper') {
  const chat = await env.start({ agent: agentName, user });
  const ask = async (text) => (await chat.send(text)).result();
  const standing = (name, more) => env.client.budgets.get(name, { user, ...more });
  return { env, chat, ask, standing, handle: env.client.temporal.workflow.getHandle(chat.id) };
}

async function ledgerOf({ handle }) {
  const { events } = await handle.fetchHistory();
  const { workflowId } = events.find((one) => one.signalExternalWorkflowExecutionInitiatedEventAttributes)
    .signalExternalWorkflowExecutionInitiatedEventAttributes.workflowExecution;
  return env.client.temporal.workflow.getHandle(workflowId);
}

describe.concurrent('with encryption on', () => {
  test('two budgets add one activity to a call, and their ledgers show nothing in clear', async ({ expect }) => {
    const [free, budgeted] = await Promise.all([chatOf({ id: 'free' }), chatOf({ id: 'ada@example.com' })]);
    await Promise.all([free.ask('free'), budgeted.ask('pay')]);
    const activities = async ({ handle }) =>
      (await handle.fetchHistory()).events.filter((event) => event.activityTaskScheduledEventAttributes).length;
    expect((await activities(budgeted)) - (await activities(free))).toBe(1);
    await poll(() => budgeted.standing('mine')).toEqual({ limit: 1000, spent: 400, reserved: 0, left: 600 });
    const ledger = await ledgerOf(budgeted);
    expect(decoded(await ledger.fetchHistory())).not.toMatch(/ada@example|"amount"|"spent"/);

    await ledger.cancel();
    const bad = [{ key: 'k', holder: 'c', amount: -400, limit: 1000, grant: 'always' }];
    await expect(ledger.executeUpdate('reserve', { args: [bad] })).rejects.toThrow();
    await budgeted.ask('pay');
    await poll(() => budgeted.standing('mine')).toMatchObject({ spent: 800, reserved: 0 });
  });

  test("a tenant's users share its budget, and no other tenant's", async ({ expect }) => {
    const outcomes = [];
    for (const user of [
      { id: 'a', tenant: 'one' },
      { id: 'b', tenant: 'one' },
      { id: 'a', tenant: 'two' },
    ]) {
      const { ask, chat } = await chatOf(user);
      await ask('share');
      outcomes.push((await collect(chat.audit())).find(({ type }) => type === 'call_finished').outcome);
    }
    expect(outcomes).toEqual(['ok', 'not_run', 'ok']);
  });

  test("a sub-agent's unknown write is held for the conversation at the top, and settled there", async ({ expect }) => {
    const { ask, chat, standing } = await chatOf({ id: 'delegates' });
    const [write] = (await ask('sub lose')).unknownWrites;
    const ofChat = () => standing('chat', { conversationId: chat.id });
    expect(await ofChat()).toMatchObject({ spent: 0, reserved: 400 });
    await env.client.unknownWrites.settle(write.id, { outcome: 'applied', operator: { id: 'o' } });
    await poll(ofChat).toMatchObject({ spent: 400, reserved: 0 });
  });

  test.for(['reserve', 'tool.pay'])('a reset to before %s counts the call once', async (point, { expect }) => {
    const scene = await chatOf({ id: `reset-${point}` });
    await scene.ask('pay');
    await reset(scene, scheduling(point));
    await eventually(async () => {
      const records = await collect(scene.chat.audit());
      expect(records.map(({ type }) => type)).toContain('reconciled');
      expect(records.find(({ type }) => type === 'call_finished')).toMatchObject({ outcome: 'ok' });
    });
    await poll(() => scene.standing('mine')).toMatchObject({ spent: 400, reserved: 0 });
  });

  test("model dollars count a sub-agent's requests, for the user and the tenant", async ({ expect }) => {
    const { ask, standing } = await chatOf({ id: 'metered', tenant: 'metered' }, 'metered');
    const { usage } = await ask('sub hello');
    for (const name of ['metered.user-dollars', 'metered.tenant-dollars']) {
      expect(await standing(name)).toMatchObject({ spent: expect.closeTo(usage.dollars, 9), reserved: 0 });
    }
  });

  test('model dollars count a request that is interrupted', async ({ expect }) => {
    const { chat, standing } = await chatOf({ id: 'impatient', tenant: 'impatient' }, 'metered');
    await chat.send('stall');
    for await (const event of chat.events()) if (JSON.stringify(event).includes('Half an')) break;
    await chat.interrupt();
    await poll(() => standing('metered.user-dollars'), { interval: 300 }).toMatchObject({ reserved: 0 });
    expect((await standing('metered.user-dollars')).spent).toBeGreaterThan(0);
  });

  test.for([
    ['nothing', { user: { id: 'u' } }, 'not_found', /budgets: mine, chat, ours/],
    ['chat', { user: { id: 'u' } }, 'invalid_argument', /Give conversationId/],
    ['ours', { user: { id: 'u' } }, 'invalid_definition', /gave no number/],
    ['mine', { userId: 'u' }, 'invalid_argument', /no option "userId"/],
    ['mine', {}, 'invalid_argument', /user/],
    ['', { user: { id: 'u' } }, 'invalid_argument', /name/],
  ])('budgets.get(%j, %j) fails with %s', async ([name, owner, code, message], { expect }) => {
    await expect(env.client.budgets.get(name, owner)).rejects.toMatchObject({
      code,
      message: expect.stringMatching(message),
    });
  });
});

test('a ledger stays exact while more than ten workers race it into its next run', async ({ expect }) => {
  const { connection, options } = env.client.temporal;
  const allowance = { id: `steadyhand-budget/race/${env.temporal.taskQueue}`, name: 'race', limit: 900 };
  const asWorker = () => ({
    client: new Client({ connection, dataConverter: options.loadedDataConverter }),
    settings: { ...env.temporal, connection: env.temporal },
  });
  const workers = Array.from({ length: 12 }, asWorker);
  // A ledger counts as spent what a conversation that has ended still held, so the holder must be open.
  const { id: holder } = await env.start();
  let [count, granted] = [0, 0];
  // Ten lanes can keep the others out for longer than one attempt lasts. Temporal would then run the activity again.
  const inAttempts = (work) =>
    work().catch((error) =>
      ['overloaded', 'no_server'].includes(error.code) ? inAttempts(work) : Promise.reject(error),
    );
  async function lane(temporal) {
    while (count < 950) {
      const asked = { key: `key-${count++}`, amount: 1, holder, grant: 'within_limit' };
      if (!(await inAttempts(() => reserve(temporal, allowance, asked))).granted) continue;
      if (++granted % 10 === 0) await inAttempts(() => settle(temporal, allowance.id, { key: asked.key, spent: 1 }));
    }
  }
  await Promise.all(workers.map(lane));
  expect([granted, await readStanding(workers[0], allowance)]).toMatchObject([900, { spent: 90, reserved: 810 }]);
  const { runId, raw } = await env.client.temporal.workflow.getHandle(allowance.id).describe();
  expect(runId).not.toBe(raw.workflowExecutionInfo.firstRunId);
});
