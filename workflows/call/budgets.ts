import { ActivityFailure } from '@temporalio/workflow';
import { LEDGER } from '../../contract/budgets.ts';
import { activity, type Conversation, momentOf } from '../conversation/steps.ts';
import { adoptPlan } from '../rules/attempts.ts';
import type { Call } from '../rules/call.ts';
import { beginReservation, takeReservation, takeSentNews, takeUnreachableBudget } from '../rules/holds.ts';
import { until } from '../sdk/until.ts';
import { callInput } from './attempt.ts';
import { tell } from './detached.ts';

// A busy ledger turns requests away, so there are many quick tries. They add up to about a minute.
const RESERVING = {
  startToCloseTimeout: 30_000,
  retry: { maximumAttempts: 20, initialInterval: 200, maximumInterval: 4_000 },
};

/** Takes the call's amounts from its budgets. Nothing cancels this, so no reservation can arrive after its release. */
export async function reserve({ state, steps }: Conversation, call: Call): Promise<void> {
  const options = { ...RESERVING, summary: `Reserve the budget for ${call.tool}` };
  try {
    const result = await steps.run(() => {
      beginReservation(call);
      return activity('steadyhand.reserve', callInput(state, call), options);
    });
    if (result.kind === 'reserved') takeReservation(call, result);
    else adoptPlan(momentOf(state), call, result.plan);
  } catch (error) {
    if (!(error instanceof ActivityFailure)) throw error;
    takeUnreachableBudget(call);
  }
}

/** Tells ledgers by signal how calls ended. A ledger that has ended held nothing. */
export async function deliverLedgerNews({ state, steps }: Conversation): Promise<never> {
  for (;;) {
    await until(() => state.ledgerNews.length > 0);
    const news = [...state.ledgerNews];
    await steps.run(() => Promise.all(news.map(({ id, key, spent }) => tell(id, LEDGER.settle, { key, spent }))));
    takeSentNews(state, news);
  }
}
