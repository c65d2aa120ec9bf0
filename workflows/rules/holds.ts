// What a conversation's calls hold in budgets, from the reservation to the news of how each call ended.
import type { Reservation } from '../../contract/activities.ts';
import type { Hold } from '../../contract/budgets.ts';
import { say } from '../../contract/sentences.ts';
import type { Call } from './call.ts';
import type { State } from './state.ts';

/** Notes the holds before they are asked for: an activity that fails may still have made them. */
export function beginReservation(call: Call): Hold[] {
  const { spends = [], reservationKey = '' } = call.plan;
  const key = call.holds?.[0]?.key ?? reservationKey;
  const isNew = ({ id }: { id: string }) => !call.holds?.some((hold) => hold.id === id);
  call.holds = [...(call.holds ?? []), ...spends.filter(isNew).map((ledger) => ({ ...ledger, key }))];
  return call.holds;
}

export function takeReservation(call: Call, { amounts }: Extract<Reservation, { kind: 'reserved' }>): void {
  for (const hold of call.holds ?? []) hold.amount = amounts[hold.id];
  call.phase = { name: 'running' };
}

export function takeUnreachableBudget(call: Call): void {
  const rule = { kind: 'budget', name: call.plan.spends?.[0]?.name } as const;
  call.phase = { name: 'refused', answer: { outcome: 'unavailable', content: say.budgetUnreachable(call.tool), rule } };
}

/** Queues the news for each ledger. A hold that has no amount was never granted. */
export function settleHolds(state: State, holds: Hold[] | undefined, tookEffect: boolean): void {
  for (const { id, key, amount } of holds ?? [])
    state.ledgerNews.push({ id, key, spent: tookEffect ? amount : undefined });
}

export function takeSentNews(state: State, sent: State['ledgerNews']): void {
  state.ledgerNews = state.ledgerNews.filter((news) => !sent.includes(news));
}
