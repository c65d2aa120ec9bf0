import type { User } from './user.ts';

export const LEDGER_VERSION = 1;

export const LEDGER = { reserve: 'reserve', settle: 'settle', standing: 'standing' } as const;

export interface BudgetStanding {
  limit: number;
  spent: number;
  /** Held by calls that are running, or whose outcome is unknown. */
  reserved: number;
  left: number;
}

/** One budget of one owner. `id` is its workflow's. */
export interface LedgerRef {
  id: string;
  name: string;
}

/** A ledger with the terms that the running definition gives it. */
export interface Allowance extends LedgerRef {
  limit: number;
  windowMs?: number;
  /** Set if the owner is a conversation, with which the ledger then ends. */
  conversationId?: string;
}

export interface ReservationRequest extends Omit<Allowance, keyof LedgerRef> {
  key: string;
  amount: number;
  /** The conversation that will settle it. */
  holder: string;
  /** `always` is for a call that people let past the limit, and `any_left` for an amount that is only an estimate. */
  grant: 'within_limit' | 'any_left' | 'always';
}

/** The standing is that before this reservation. */
export type ReservationReply = BudgetStanding & { granted: boolean };

/** The `settle` signal of a ledger. Without `spent` the reservation is released. */
export interface LedgerNews {
  key: string;
  spent?: number;
}

/** What a call has reserved, or may have. */
export interface Hold extends LedgerRef {
  key: string;
  amount?: number;
}

/** A budget that a call would pass, as its approvers see it. */
export interface BudgetOverrun extends BudgetStanding {
  name: string;
  per: 'conversation' | 'user' | 'tenant';
  amount: number;
}

export interface BudgetQuestion {
  name: string;
  user: User;
  conversationId?: string;
}

export const standingOf = (
  limit: number,
  { spent, reserved }: { spent: number; reserved: number },
): BudgetStanding => ({
  limit,
  spent,
  reserved,
  left: Math.max(0, withoutRoundingError(limit - spent - reserved)),
});

/** Sums of fractions such as 0.1 must neither pass a limit nor show seventeen digits. Whole amounts stay exact. */
export const withoutRoundingError = (amount: number): number =>
  Number.isInteger(amount) ? amount : Number(amount.toFixed(9));
