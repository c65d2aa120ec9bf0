// What the bank's API returns. Amounts are US cents.

export interface Balance {
  availableCents: number;
  currency: 'USD';
}

export interface Transaction {
  /** YYYY-MM-DD, in UTC. */
  date: string;
  counterparty: string;
  /** Negative for money out. */
  amountCents: number;
  /** Whatever the payer wrote. */
  memo?: string;
}

export interface Payee {
  payeeId: string;
  name: string;
  accountEnding: string;
}

export interface Card {
  cardId: string;
  kind: 'debit' | 'credit';
  ending: string;
  status: 'active' | 'blocked';
}

export interface Transfer {
  confirmation: string;
  payee: string;
  amountCents: number;
  memo: string;
  balanceAfterCents: number;
}

/** What a token may do. */
export type Scope = 'read' | 'pay' | 'cards';

export const dollars = (cents: number): string =>
  (cents / 100).toLocaleString('en-US', { style: 'currency', currency: 'USD' });
