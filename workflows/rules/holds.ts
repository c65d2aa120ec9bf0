// What a conversation's calls hold in budgets, from the reservation to the news of how each call ended.
import type { Reservation } from '../../contract/activities.ts';
import type { Hold } from '../../contract/budgets.ts';
import { say } from '../../contract/sentences.ts';
import { adoptPlan } from './attempts.ts';
import { type Call, refuse } from './call.ts';
import type { Moment, State } from './state.ts';

/** Notes the holds before they are asked for: an activity that fails may still have made them. */
export function beginReservation(call: Call): Hold[] {
  const { spends = [], reservationKey = '' } = call.plan;
  const key = call.holds?.[0]?.key ?? reservationKey;
  const isNew = ({ id }: { id: string }) => !call.holds?.some((hold) => hold.id === id);
  call.holds = [...(call.holds ?? []), ...spends.filter(isNew).map((ledger) => ({ ...ledger, key }))];
  return call.holds;
}

export function takeReservation(moment: Moment, call: Call, result: Reservation): void {
  const amounts = result.kind === 'reserved' ? result.amounts : {};
  // An attempt that is in doubt may have taken what it held, even from a budget that the tool no longer has.
  for (const hold of call.holds ?? []) hold.amount = amounts[hold.id] ?? (call.doubt && hold.amount);
  if (result.kind === 'reserved') call.phase = { name: 'running' };
  else adoptPlan(moment, call, result.plan);
}

export function takeUnreachableBudget({ now }: Moment, call: Call): void {
  for (const hold of call.holds ?? []) hold.abandonedAt = now;
  refuse(call, 'unavailable', say.budgetUnreachable(call.tool), { kind: 'budget', name: call.plan.spends?.[0]?.name });
}

/** A reset's abandoned run may have released what this one takes to be reserved, or reserved more for an attempt. */
export function reserveAgain(call: Call, triedWith: Hold[] | undefined): void {
  const resumed = call.phase.name === 'in_doubt' ? call.phase.next : call.phase;
  if (triedWith) call.holds = triedWith;
  if (!call.plan.spends || !['running', 'backing_off'].includes(resumed.name)) return;
  if (call.phase.name === 'in_doubt') call.phase.next = { name: 'reserving' };
  else call.phase = { name: 'reserving' };
}

/** Queues the news for each ledger. A hold that has no amount was never granted. */
export function settleHolds(state: State, holds: Hold[] | undefined, tookEffect: boolean): void {
  for (const { id, key, amount, abandonedAt } of holds ?? [])
    state.ledgerNews.push({ id, key, spent: tookEffect ? amount : undefined, abandonedAt });
}

export function takeSentNews(state: State, sent: State['ledgerNews']): void {
  state.ledgerNews = state.ledgerNews.filter((news) => !sent.includes(news));
}
