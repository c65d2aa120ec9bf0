// One owner's budget: what was spent and when, and what is reserved.
import {
  isAmount,
  isLimit,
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
  reservations: { key: string; amount: number; holder: string; at: number; askedAt: number }[];
  /** What the latest keys have spent, so that a call which a reset repeats counts once. */
  spentKeys: { key: string; amount: number }[];
  /** The latest calls that stopped waiting for an answer. */
  abandoned: { key: string; at: number }[];
}

export const emptyLedger = (): Ledger => ({
  version: LEDGER_VERSION,
  slices: [],
  reservations: [],
  spentKeys: [],
  abandoned: [],
});

export const isEmpty = ({ slices, reservations }: Ledger): boolean => slices.length + reservations.length === 0;

const sum = (parts: { amount: number }[]): number =>
  parts.reduce((total, { amount }) => withoutRoundingError(total + amount), 0);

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

/** An attempt that Temporal gave up for lost may still be at work, after a later one has reserved under its key. */
const isOvertaken = ({ reservations }: Ledger, key: string, askedAt: number): boolean =>
  reservations.some((one) => one.key === key && one.askedAt > askedAt);

/** The part of an amount that its key has not spent yet. */
function unspent({ spentKeys }: Ledger, key: string, amount: number): number {
  const spent = spentKeys.find((one) => one.key === key)?.amount ?? 0;
  return withoutRoundingError(Math.max(0, amount - spent), amount);
}

export function isRequest(payload: unknown): payload is ReservationRequest {
  const { key, holder, amount, limit, windowMs = 1 } = isRecord(payload) ? payload : ({} as Record<string, unknown>);
  return (
    typeof key === 'string' && typeof holder === 'string' && isAmount(amount) && isLimit(limit) && isLimit(windowMs)
  );
}

/** A new amount under a key takes the place of the one that it holds. If it is refused, the old one stays. */
export function takeReservation(ledger: Ledger, request: ReservationRequest, now: number): ReservationReply {
  const { key, holder, limit, grant, windowMs, conversationId, askedAt } = request;
  const held = ledger.reservations.find((one) => one.key === key);
  const others = ledger.reservations.filter((one) => one !== held);
  const isAbandoned = ledger.abandoned.some((one) => one.key === key && askedAt <= one.at);
  if (isAbandoned || isOvertaken(ledger, key, askedAt) || others.length >= MAX_RESERVATIONS) return null;
  Object.assign(ledger, { windowMs, conversationId });
  dropExpired(ledger, now);
  const standing = standingOf(limit, totalsOf({ ...ledger, reservations: others }, now, windowMs));
  const amount = unspent(ledger, key, request.amount);
  const fits = grant === 'any_left' ? standing.left > 0 : amount <= standing.left;
  const granted = grant === 'always' || fits || (held !== undefined && amount <= held.amount);
  if (granted) ledger.reservations = [...others, { key, amount, holder, at: now, askedAt }];
  return { ...standing, granted };
}

function spend(ledger: Ledger, key: string, amount: number, now: number): void {
  release(ledger, key);
  if (amount === 0) return;
  const earlier = ledger.spentKeys.find((one) => one.key === key);
  if (earlier) earlier.amount = sum([earlier, { amount }]);
  else remember(ledger.spentKeys, { key, amount }, REMEMBERED_KEYS);
  const last = ledger.slices.at(-1);
  if (last && now - last.from < (ledger.windowMs ?? Number.POSITIVE_INFINITY) / SLICES) {
    Object.assign(last, { to: now, amount: sum([last, { amount }]) });
  } else {
    ledger.slices.push({ from: now, to: now, amount });
  }
}

/** Anyone who can signal may send this, so it takes any payload. */
export function takeNews(ledger: Ledger, payload: unknown, now: number): void {
  const { key, spent, abandonedAt, askedAt }: Partial<LedgerNews> = isRecord(payload) ? payload : {};
  if (typeof key !== 'string' || (typeof askedAt === 'number' && isOvertaken(ledger, key, askedAt))) return;
  if (typeof abandonedAt === 'number') remember(ledger.abandoned, { key, at: abandonedAt }, REMEMBERED_KEYS);
  if (spent === undefined) release(ledger, key);
  else if (isAmount(spent)) spend(ledger, key, unspent(ledger, key, spent), now);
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

/** Spending that counts for ever needs no looking over, so such a ledger costs nothing while it is not used. */
export const needsLookingOver = (ledger: Ledger): boolean =>
  isEmpty(ledger) || ledger.reservations.length > 0 || (ledger.windowMs ?? ledger.conversationId) !== undefined;
