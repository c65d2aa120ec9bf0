import { ActivityFailure } from '@temporalio/workflow';
import { LEDGER } from '../../contract/budgets.ts';
import { HEARTBEAT_TIMEOUT_MS } from '../../contract/plans.ts';
import { activity, type Conversation, momentOf } from '../conversation/steps.ts';
import type { Call } from '../rules/call.ts';
import { beginReservation, takeReservation, takeSentNews, takeUnreachableBudget } from '../rules/holds.ts';
import { until } from '../sdk/until.ts';
import { callInput } from './attempt.ts';
import { tell } from './detached.ts';

// Each attempt waits out a busy ledger by itself. These are for lost workers.
const RESERVING = {
  startToCloseTimeout: 60_000,
  heartbeatTimeout: HEARTBEAT_TIMEOUT_MS,
  retry: { maximumAttempts: 4, initialInterval: 200 },
};

/** Takes the call's amounts from its budgets. Nothing cancels this, or the reservation could arrive after its release. */
export async function reserve({ state, steps }: Conversation, call: Call): Promise<void> {
  const options = { ...RESERVING, summary: `Reserve the budget for ${call.tool}` };
  // What an earlier call has given back is there for this one.
  await until(() => state.ledgerNews.length === 0);
  try {
    const result = await steps.run(() => {
      beginReservation(call);
      return activity('steadyhand.reserve', callInput(state, call), options);
    });
    takeReservation(momentOf(state), call, result);
  } catch (error) {
    if (!(error instanceof ActivityFailure)) throw error;
    takeUnreachableBudget(momentOf(state), call);
  }
}

/** Tells ledgers by signal how calls ended. A ledger that has ended held nothing. */
export async function deliverLedgerNews({ state, steps }: Conversation): Promise<never> {
  for (;;) {
    await until(() => state.ledgerNews.length > 0);
    const news = [...state.ledgerNews];
    await steps.run(() => Promise.all(news.map(({ id, ...one }) => tell(id, LEDGER.settle, one))));
    takeSentNews(state, news);
  }
}
