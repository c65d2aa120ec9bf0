import type { User } from './user.ts';

export const LEDGER_VERSION = 1;

export const LEDGER = { reserve: 'reserve', settle: 'settle', standing: 'standing' } as const;

/** Where one owner's budget stands. */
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
  /** When the attempt that asks was scheduled, by Temporal's clock. */
  askedAt: number;
}

/** The standing is that before this reservation. Null if the ledger cannot judge it. */
export type ReservationReply = (BudgetStanding & { granted: boolean }) | null;

/** The `settle` signal of a ledger. Without `spent` the reservation is released. */
export interface LedgerNews {
  key: string;
  spent?: number;
  /** Set by an attempt to reserve that gives back what it got. What a later attempt holds then stays. */
  askedAt?: number;
  /** Set if the ledger did not answer. Requests made until then may still arrive, and nobody would release them. */
  abandonedAt?: number;
}

/** What a call has reserved, or may have. */
export interface Hold extends LedgerRef {
  key: string;
  amount?: number;
  abandonedAt?: number;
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

/** A negative amount would add to a budget, and a larger one would make its sums inexact. */
export const isAmount = (value: unknown): value is number =>
  typeof value === 'number' && value >= 0 && value <= Number.MAX_SAFE_INTEGER;

export const isLimit = (value: unknown): value is number => Number.isFinite(value) && (value as number) >= 0;

/**
 * Sums of fractions such as 0.1 must neither pass a limit nor show seventeen digits, so 15 are kept of `scale`, the
 * largest number that went into the sum. Whole amounts stay exact.
 */
export function withoutRoundingError(amount: number, scale = amount): number {
  if (Number.isInteger(amount)) return amount;
  return Number(amount.toFixed(Math.min(Math.max(14 - Math.floor(Math.log10(scale)), 0), 100)));
}

export function standingOf(limit: number, { spent, reserved }: { spent: number; reserved: number }): BudgetStanding {
  return { limit, spent, reserved, left: withoutRoundingError(Math.max(0, limit - spent - reserved), limit) };
}
