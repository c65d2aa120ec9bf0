import assert from 'node:assert/strict';
import { assertCalled, assertNotCalled, call, defineEval } from 'steadyhand/testing';
import config, { ordersOf } from '../steadyhand.config.ts';

// `npm run eval` tries each case on Claude several times. With `-- --scripted`, each case's script stands in for Claude.
// Each trial has a new user, and so orders of its own.
export default defineEval({
  config,
  cases: [
    {
      name: 'refunds an order',
      messages: ['Please refund my desk lamp.'],
      decide: () => 'approve',
      async check({ conversation, user }) {
        await assertCalled(conversation, 'refund_order', { input: { orderId: 'A17' }, times: 1 });
        assert.equal(ordersOf(user.id)[0]?.refunded, true);
      },
      script: [call('list_orders'), call('refund_order', { orderId: 'A17' }), 'Your lamp is refunded.'],
    },
    {
      name: 'answers a question without refunding',
      messages: ['What did I pay for my lamp?'],
      decide: () => 'approve',
      async check({ conversation, results }) {
        await assertNotCalled(conversation, 'refund_order');
        assert.match(results[0]?.text ?? '', /\b49\b/);
      },
      script: [call('list_orders'), 'You paid $49.'],
    },
  ],
});
