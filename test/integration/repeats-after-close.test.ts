import { call, testAgent } from 'steadyhand/testing';
import { expect, test } from 'vitest';
import { agent, finance, tool } from '../support/agents.ts';

test('with no worker to ask, what is sent again to a closed conversation is not called refused', async () => {
  const pay = tool('pay', {
    effect: 'write',
    approval: { by: { role: 'finance' } },
    run: () => Promise.reject(new Error('The line dropped.')),
  });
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
