import { defineAgent, defineConfig, defineTool, ToolError } from 'steadyhand';
import { z } from 'zod';

// A sample shop in memory, in which every user starts with one order. Replace it with calls to your backend.
const shop = new Map<string, { orderId: string; item: string; cents: number; refunded: boolean }[]>();

export function ordersOf(userId: string) {
  const orders = shop.get(userId) ?? [{ orderId: 'A17', item: 'Desk lamp', cents: 4_900, refunded: false }];
  shop.set(userId, orders);
  return orders;
}

const listOrders = defineTool({
  name: 'list_orders',
  description:
    "List the user's orders. Use when they ask about an order, and before refund_order. " +
    'Returns the orderId, item, price in US cents and refund status of each.',
  inputSchema: z.object({}),
  effect: 'read',
  // Whose orders these are comes from the caller, never from the model.
  run: (_, { user }) => ordersOf(user.id),
});

const refundOrder = defineTool({
  name: 'refund_order',
  description:
    'Refund one order in full. Use when the user asks for their money back. ' +
    'Do not use for exchanges or partial refunds. Returns which order was refunded, and for how much.',
  inputSchema: z.object({ orderId: z.string().describe('From list_orders.') }),
  effect: 'write',
  sources: { orderId: ['list_orders'] },
  approval: { by: 'user' },
  run({ orderId }, { user }) {
    const order = ordersOf(user.id).find((one) => one.orderId === orderId);
    if (!order) throw new ToolError(`There is no order ${orderId}. Call list_orders for the right id.`);
    if (order.refunded) throw new ToolError(`Order ${orderId} was already refunded. Tell the user.`);
    order.refunded = true;
    return `Refunded ${order.cents} cents for order ${orderId} (${order.item}).`;
  },
});

const support = defineAgent({
  name: 'support',
  model: 'claude-sonnet-5-6',
  system: 'You help the customers of a small shop with their orders. Be brief.',
  tools: [listOrders, refundOrder],
});

export default defineConfig({ agents: [support] });
