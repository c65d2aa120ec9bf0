// One owner's budget: what was spent and when, and what is reserved.
import {
  LEDGER_VERSION,
  type LedgerNews,
  type ReservationReply,
  type ReservationRequest,
  standingOf,
  withoutRoundingError,
} from '../../contract/budgets.ts';
import { isRecord } from '../../contract/content.ts';
import { remember } from './state.ts';

/** Spending is summed in this many slices of the window. A slice counts until its latest amount has left the window. */
const SLICES = 500;
const REMEMBERED_KEYS = 1_000;
export const MAX_RESERVATIONS = 2_000;

export interface Ledger {
  version: number;
  windowMs?: number;
  conversationId?: string;
  slices: { from: number; to: number; amount: number }[];
  reservations: { key: string; amount: number; holder: string; at: number }[];
  /** The latest keys that were spent, so that a call which a reset repeats counts once. */
  spentKeys: string[];
}

export const emptyLedger = (): Ledger => ({ version: LEDGER_VERSION, slices: [], reservations: [], spentKeys: [] });

export const isEmpty = ({ slices, reservations }: Ledger): boolean => slices.length + reservations.length === 0;

const sum = (parts: { amount: number }[]): number =>
  withoutRoundingError(parts.reduce((total, { amount }) => total + amount, 0));

const inWindow = ({ slices }: Ledger, now: number, windowMs = Number.POSITIVE_INFINITY) =>
  slices.filter(({ to }) => to + windowMs > now);

export const totalsOf = (ledger: Ledger, now: number, windowMs: number | undefined) => ({
  spent: sum(inWindow(ledger, now, windowMs)),
  reserved: sum(ledger.reservations),
});

export function dropExpired(ledger: Ledger, now: number): void {
  ledger.slices = inWindow(ledger, now, ledger.windowMs);
}

function release(ledger: Ledger, key: string): void {
  ledger.reservations = ledger.reservations.filter((other) => other.key !== key);
}

/** A new amount under a key takes the place of the one that it holds. */
export function takeReservation(ledger: Ledger, request: ReservationRequest, now: number): ReservationReply {
  const { key, amount, holder, limit, grant, windowMs, conversationId } = request;
  Object.assign(ledger, { windowMs, conversationId });
  dropExpired(ledger, now);
  const held = ledger.reservations.find((one) => one.key === key);
  const others = { ...ledger, reservations: ledger.reservations.filter((one) => one !== held) };
  const standing = standingOf(limit, totalsOf(others, now, windowMs));
  if (ledger.spentKeys.includes(key) || (held && held.amount >= amount && grant !== 'any_left')) {
    if (held) held.amount = amount;
    return { ...standing, granted: true };
  }
  const fits = grant === 'any_left' ? standing.left > 0 : withoutRoundingError(amount) <= standing.left;
  const granted = grant === 'always' || fits;
  if (granted) ledger.reservations = [...others.reservations, { key, amount, holder, at: now }];
  return { ...standing, granted };
}

function spend(ledger: Ledger, key: string, amount: number, now: number): void {
  release(ledger, key);
  if (ledger.spentKeys.includes(key) || amount === 0) return;
  remember(ledger.spentKeys, key, REMEMBERED_KEYS);
  const last = ledger.slices.at(-1);
  if (last && now - last.from < (ledger.windowMs ?? Number.POSITIVE_INFINITY) / SLICES) {
    Object.assign(last, { to: now, amount: sum([last, { amount }]) });
  } else {
    ledger.slices.push({ from: now, to: now, amount });
  }
}

/** Anyone who can signal may send this, so it takes any payload. */
export function takeNews(ledger: Ledger, payload: unknown, now: number): void {
  const { key, spent }: Partial<LedgerNews> = isRecord(payload) ? payload : {};
  if (typeof key !== 'string') return;
  if (spent === undefined) release(ledger, key);
  else if (Number.isFinite(spent) && spent >= 0) spend(ledger, key, spent, now);
}

/** The conversations that the ledger depends on: its owner, and those whose reservations were made before `before`. */
export function conversationsToCheck({ reservations, conversationId }: Ledger, before: number): string[] {
  const holders = reservations.filter(({ at }) => at <= before).map(({ holder }) => holder);
  return [...new Set(conversationId === undefined ? holders : [conversationId, ...holders])];
}

/** Nobody will settle what a conversation that has ended reserved, and its call may have run. So that counts as spent. */
export function takeEndedConversations(ledger: Ledger, ended: string[], now: number): void {
  for (const { key, amount, holder } of ledger.reservations)
    if (ended.includes(holder)) spend(ledger, key, amount, now);
  if (ended.includes(ledger.conversationId ?? '')) ledger.slices = [];
}
