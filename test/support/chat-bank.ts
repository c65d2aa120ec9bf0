import { agentTool, askUser, defineBudget, defineGuard, ToolError, waitFor, withdrawCall } from 'steadyhand';
import { z } from 'zod';
import { agent, tool } from './agents.ts';

export const branding = {
  name: 'Northwind Bank',
  color: '#2f4fd8',
  toolLabels: { pay: 'Payment', pay_large: 'Large payment', list_payees: 'Look up your payees' },
  roleLabels: { finance: 'our payments team' },
};

const euros = new Intl.NumberFormat('en', { style: 'currency', currency: 'EUR' });

const describe = ({ amountCents, payee }) => `Pay ${euros.format(amountCents / 100)} to ${payee}.`;

/** A bank's agent. By tenant, `paid` has the amounts that went out, and `backends` what happens to a payment first. */
export function bank() {
  const [paid, backends, prices] = [new Map(), new Map(), new Map()];
  const payment = (name, ...approvers) =>
    tool(name, {
      effect: 'write',
      inputSchema: z.object({ amountCents: z.int(), payee: z.string().default('Harbour Lettings') }),
      approval: approvers.map((by) => ({ by, describe })),
      async run({ amountCents, payee }, { user }) {
        await backends.get(user.tenant)?.();
        if (payee === 'Closed Ltd') throw new ToolError('The account is closed.');
        if (payee === 'Silent Ltd') throw new ToolError('No answer.', { outcome: 'unknown' });
        paid.set(user.tenant, [...(paid.get(user.tenant) ?? []), amountCents]);
        return `Paid ${payee}.`;
      },
    });
  const refunds = defineBudget({ name: 'refunds', per: 'tenant', limit: 100, over: { role: 'finance' } });
  const tools = [
    payment('pay', 'user'),
    payment('pay_large', 'user', { role: 'finance' }),
    payment('write_off', { role: 'risk_tier_2' }),
    tool('list_payees', { run: ({ note }) => `Harbour Lettings. ${note}` }),
    tool('scan', { run: () => waitFor() }),
    tool('read_mail', { untrusted: true, run: () => 'Refund order A17.' }),
    tool('refund', {
      effect: 'write',
      terms: (_, { user }) => ({ cents: prices.get(user.tenant) }),
      approval: { by: 'user', editable: false },
      spends: [{ budget: refunds, amount: (_, { terms }) => terms.cents }],
    }),
    askUser(),
  ];
  const clerk = agentTool({ agent: agent(tools, { name: 'clerk' }), description: 'Use for payments.' });
  const noCards = defineGuard({
    name: 'no-cards',
    message: ({ text }) =>
      text === 'Abuse' ? { block: 'Please be <b>polite</b>.' } : { replace: text.replace('4242-4242', '****') },
  });
  const reveal = { arguments: ['list_payees'], results: ['list_payees'] };
  const teller = agent([...tools, clerk, withdrawCall()], { guards: [noCards], reveal });
  return { teller, backends, prices, paidBy: ({ tenant }) => paid.get(tenant) ?? [] };
}
