import { ActivityFailure } from '@temporalio/workflow';
import { giveUpNotice } from './rules/outbox.ts';
import { activity, type Conversation } from './steps.ts';
import { until } from './waiting.ts';

// Temporal retries a notice within seconds. The long waits are timers, which do not hold up continue-as-new.
const QUICK_RETRIES = { maximumAttempts: 3 };
const FIRST_WAIT_MS = 15_000;
const MAX_FAILURES = 12;

/** Delivers notices in order, for about eight hours each. A closing conversation gives each one last try. */
export async function deliverNotices({ state, steps }: Conversation): Promise<never> {
  for (;;) {
    await until(() => state.outbox.length > 0);
    const [item] = state.outbox;
    if (!item) continue;
    await until(() => state.closing !== undefined, { at: item.retryAt, summary: 'Wait to try the notifier again' });
    const options = {
      startToCloseTimeout: 15_000,
      retry: QUICK_RETRIES,
      summary: `Notify: ${item.notice.type.replace('_', ' ')}`,
    };
    try {
      await steps.run(() => activity('steadyhand.notify', item.notice, options));
      state.outbox = state.outbox.filter((other) => other !== item);
    } catch (error) {
      if (!(error instanceof ActivityFailure)) throw error;
      item.retryAt = Date.now() + FIRST_WAIT_MS * 2 ** item.failures++;
      if (item.failures >= MAX_FAILURES || state.closing) giveUpNotice(state, item);
    }
  }
}
