import { defineTool, ToolError } from 'steadyhand';
import { z } from 'zod';
import { askBank } from './bank-api.ts';
import { OFFICER_ABOVE_CENTS, smallTransfers } from './policy.ts';
import { type Balance, type Card, dollars, type Payee, type Transaction, type Transfer } from './records.ts';

// No tool takes a customer or an account: whose money it is comes from the context, out of the model's reach.

export const getBalance = defineTool({
  name: 'get_balance',
  description:
    'Get the money available in the customer’s checking account right now. ' +
    'Use when they ask what they have, or whether they can afford something. ' +
    'Do not use for what was spent or received: that is list_transactions. ' +
    'Returns availableCents, in US cents.',
  inputSchema: z.object({}),
  effect: 'read',
  run: (_, context) => askBank<Balance>(context, '/balance'),
});

export const listTransactions = defineTool({
  name: 'list_transactions',
  description:
    'List payments into and out of the customer’s checking account, newest first. ' +
    'Use when they ask about a charge, about their spending, or whether something has been paid. ' +
    'Do not add these up to find the balance: call get_balance. ' +
    'Returns each one’s date, counterparty, amountCents (negative for money out) and any memo, ' +
    'and more: true if older ones match too, in which case narrow the search.',
  inputSchema: z.object({
    counterparty: z.string().max(100).optional().describe('Part of the other party’s name, in any letter case.'),
    until: z.iso.date().optional().describe('The latest day to include, as YYYY-MM-DD in UTC. Default: today.'),
    limit: z.int().min(1).max(50).default(10).describe('The most transactions to return.'),
  }),
  effect: 'read',
  // Anyone who sends the customer a cent can write a memo. Approvers are told when the model has read some.
  untrusted: true,
  run({ counterparty = '', until, limit }, context) {
    const query = new URLSearchParams({ counterparty, limit: String(limit), ...(until && { until }) });
    return askBank<{ transactions: Transaction[]; more: boolean }>(context, `/transactions?${query}`);
  },
});

export const listPayees = defineTool({
  name: 'list_payees',
  description:
    'List the people and companies that the customer has saved as payees. ' +
    'Use before send_transfer, to find the payeeId. ' +
    'Nobody else can be paid from here: the customer adds new payees in the bank’s app. ' +
    'Returns each payee’s payeeId, name and the last four digits of their account.',
  inputSchema: z.object({}),
  effect: 'read',
  run: (_, context) => askBank<Payee[]>(context, '/payees'),
});

export const sendTransfer = defineTool({
  name: 'send_transfer',
  description:
    'Send money from the customer’s checking account to a saved payee, at once. It cannot be undone. ' +
    'Use when the customer has said whom to pay and how much; if either is unclear, ask first. ' +
    'Do not use for future or recurring payments. ' +
    'The bank asks the customer to confirm the exact transfer, so do not ask for confirmation yourself. ' +
    `Above ${dollars(OFFICER_ABOVE_CENTS)} a payments officer must approve too, as when smaller ones add up in a day. ` +
    'Returns the confirmation number, who was paid how much, and the new balance.',
  inputSchema: z.object({
    payeeId: z.string().describe('From list_payees.'),
    amountCents: z.int().positive().max(1_000_000).describe('In US cents: $12.50 is 1250. At most $10,000.'),
    memo: z.string().max(80).default('').describe('A note that the payee sees, such as "March rent".'),
  }),
  effect: 'write',
  timeout: '5s',
  // Only this field counts. Payees choose their own names, and payers write memos.
  sources: { payeeId: [{ tool: 'list_payees', path: '[].payeeId' }] },
  // People approve paying this account. If the payee's account changes before the money moves, they are asked again.
  async terms({ payeeId }, context) {
    const payee = (await askBank<Payee[]>(context, '/payees')).find((one) => one.payeeId === payeeId);
    if (!payee) throw new ToolError('That payee is no longer saved. Call list_payees again.');
    return { payee: payee.name, accountEnding: payee.accountEnding };
  },
  approval: [
    {
      by: 'user',
      expiresIn: '1 day',
      editable: ['memo'],
      // The payee's name comes from the bank, so the person confirms the bank's facts and not the model's account of them.
      describe: ({ amountCents }, { terms }) =>
        `Send ${dollars(amountCents)} to ${terms.payee} (account ending ${terms.accountEnding}).`,
    },
    { by: { role: 'payments' }, when: ({ amountCents }) => amountCents > OFFICER_ABOVE_CENTS, editable: false },
  ],
  // A transfer that an officer has approved takes nothing from the budget.
  spends: [
    { budget: smallTransfers, amount: ({ amountCents }) => (amountCents > OFFICER_ABOVE_CENTS ? 0 : amountCents) },
  ],
  run: (order, context) => askBank<Transfer>(context, '/transfers', { ...order, reference: context.idempotencyKey }),
  // The bank would pay a repeated order again. So after a lost reply, ask it what happened.
  async reconcile(_, context) {
    const [transfer] = await askBank<Transfer[]>(context, `/transfers?reference=${context.idempotencyKey}`);
    return transfer ? { status: 'applied', result: transfer } : { status: 'not_applied' };
  },
});

export const listCards = defineTool({
  name: 'list_cards',
  description:
    'List the customer’s debit and credit cards. ' +
    'Use before block_card, to find the cardId, or when they ask whether a card is blocked. ' +
    'Returns each card’s cardId, kind, last four digits and status (active or blocked).',
  inputSchema: z.object({}),
  effect: 'read',
  run: (_, context) => askBank<Card[]>(context, '/cards'),
});

export const blockCard = defineTool({
  name: 'block_card',
  description:
    'Block one of the customer’s cards, so that every new payment with it is declined. Only a branch can unblock it. ' +
    'Use when a card is lost or stolen, or has charges that the customer does not recognize. ' +
    'If they have several cards and have not said which, ask. It does not dispute or refund past charges. ' +
    'The bank asks the customer to confirm. Returns the card with its new status.',
  inputSchema: z.object({ cardId: z.string().describe('From list_cards.') }),
  // Blocking a card twice leaves it blocked, so a doubtful attempt can simply be repeated.
  effect: 'idempotent-write',
  timeout: '5s',
  sources: { cardId: ['list_cards'] },
  approval: {
    by: 'user',
    expiresIn: '1 day',
    async describe({ cardId }, context) {
      const card = (await askBank<Card[]>(context, '/cards')).find((one) => one.cardId === cardId);
      return card ? `Block the ${card.kind} card ending ${card.ending}.` : 'Block a card that is no longer listed.';
    },
  },
  run: ({ cardId }, context) => askBank<Card>(context, `/cards/${encodeURIComponent(cardId)}/block`, {}),
});
