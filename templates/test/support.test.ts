import { test } from 'node:test';
import { assertApproval, assertCalled, assertNotCalled, call, testAgent } from 'steadyhand/testing';
import config from '../steadyhand.config.ts';

// The tools, the worker and the Temporal server are real. Only the model is scripted, so no API key is needed.
test('a refund runs only once the user has confirmed it', async (t) => {
  const script = [call('list_orders'), call('refund_order', { orderId: 'A17' }), 'Your lamp is refunded.'];
  const env = await testAgent(config, { script });
  t.after(env.close);
  const chat = await env.start({ user: { id: 'ada' } });

  const turn = await chat.send('Please refund my lamp.');
  const [approval] = await env.waitForApprovals(chat);
  await assertNotCalled(chat, 'refund_order');

  await env.client.approvals.decide(approval.id, { verdict: 'approve', approver: { id: 'ada' } });
  await turn.result();
  await assertApproval(chat, 'refund_order', { outcome: 'approved', by: 'ada' });
  await assertCalled(chat, 'refund_order', { input: { orderId: 'A17' }, times: 1 });
});
