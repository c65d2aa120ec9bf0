// The rules that hold across calls, whatever the model has been talked into.
import { defineBudget, defineGuard } from 'steadyhand';

export const OFFICER_ABOVE_CENTS = 100_000;

/** Without this, three transfers of $900 would get around the officer who must approve one of $2,700. */
export const smallTransfers = defineBudget({
  name: 'small-transfers',
  per: 'user',
  limit: 150_000,
  window: '24h',
  over: { role: 'payments' },
});

const CARD_NUMBER = /(?<!\d)(?:\d[ -]?){9,15}(\d{4})(?!\d)/g;

const hideCards = (text: string): string => text.replace(CARD_NUMBER, '**** $1');

/** Customers type whole card numbers. The last four digits are all that the model needs. */
export const noCardNumbers = defineGuard({
  name: 'no-card-numbers',
  message: ({ text }) => ({ replace: hideCards(text) }),
  call({ input: { memo } }) {
    if (typeof memo !== 'string' || hideCards(memo) === memo) return undefined;
    return { block: 'The payee reads the memo, so it must not hold a card number.' };
  },
});
