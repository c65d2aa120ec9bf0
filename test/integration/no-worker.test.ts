// Each of these waits seconds for a worker that does not come, so they wait side by side.
import { randomUUID } from 'node:crypto';
import { connect } from 'steadyhand/client';
import { call, testAgent } from 'steadyhand/testing';
import { createWorker } from 'steadyhand/worker';
import { expect, test } from 'vitest';
import { agent, collect, finance, resultsOf, tool } from '../support/agents.ts';

const gated = (name, options) => tool(name, { effect: 'write', approval: { by: { role: 'finance' } }, ...options });
const withCode = (code) => expect.objectContaining({ code });

test.concurrent('with no worker to ask, what is sent again to a closed conversation is not called refused', async () => {
  const pay = gated('pay', { run: () => Promise.reject(new Error('The line dropped.')) });
  await using env = await testAgent(agent([pay]), { script: [call('pay'), 'I cannot tell.'] });
  const { approvals, unknownWrites, temporal } = env.client;
  const chat = await env.start();
  const send = () => chat.send('Pay.', { messageId: 'm' });
  const turn = await send();
  const [approval] = await env.waitForApprovals(chat);
  const decide = () => approvals.decide(approval.id, { verdict: 'approve', approver: finance(), decisionId: 'd' });
  await decide();
  const [write] = (await turn.result()).unknownWrites;
  const settle = () => unknownWrites.settle(write.id, { outcome: 'applied', operator: { id: 'o' }, settlementId: 's' });
  await settle();
  await chat.close();
  await temporal.workflow.getHandle(chat.id).result();

  const again = () => Promise.all([decide(), settle(), send().catch((error) => error)]);
  await env.stopWorker();
  expect(await again()).toMatchObject([{ status: 'unconfirmed' }, { status: 'unconfirmed' }, { code: 'no_worker' }]);
  await env.restartWorker();
  await chat.state();
  expect(await again()).toMatchObject([{ status: 'recorded' }, { status: 'recorded' }, { id: 'm' }]);
});

test.concurrent('with no worker a message and a decision are kept, and a denial holds after a restart', async () => {
  let runs = 0;
  await using env = await testAgent(agent([gated('pay', { run: () => runs++ })]), {
    script: [call('pay'), 'Sorry', 'Two', 'Three'],
  });
  const chat = await env.start();
  await chat.send('Pay');
  const [approval] = await env.waitForApprovals(chat);
  await env.stopWorker();

  const denial = { verdict: 'deny', approver: finance(), reason: 'Over budget', decisionId: 'd-1' };
  const [decided, second] = await Promise.all([env.client.approvals.decide(approval.id, denial), chat.send('Again')]);
  expect(decided.status).toBe('unconfirmed');
  const waiting = second.result();
  await env.restartWorker();

  expect((await waiting).text).toBe('Two');
  expect((await (await chat.send('And again')).result()).text).toBe('Three');
  expect(await env.client.approvals.decide(approval.id, denial)).toMatchObject({
    status: 'recorded',
    outcome: 'denied',
  });
  expect(resultsOf(env.claude.requests[3].messages)[0].content).toContain('Over budget');
  expect((await collect(chat.audit())).filter(({ type }) => type === 'decision')).toHaveLength(1);
  expect(runs).toBe(0);
});

test.concurrent('a missing namespace and a queue with no worker each name their fix', async () => {
  const address = process.env.STEADYHAND_TEST_ADDRESS;
  const anthropic = { beta: { messages: {} } };
  await expect(
    createWorker({ agents: [agent()], anthropic, temporal: { address, namespace: 'absent' } }),
  ).rejects.toEqual(withCode('no_namespace'));
  const client = await connect({ temporal: { address, taskQueue: randomUUID() } });
  await expect(client.checkHealth()).rejects.toEqual(withCode('no_worker'));
  await client.close();
});
