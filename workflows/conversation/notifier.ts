import { ActivityFailure } from '@temporalio/workflow';
import { removeNotice, takeFailedNotice } from '../rules/outbox.ts';
import { until } from '../sdk/until.ts';
import { activity, type Conversation, momentOf } from './steps.ts';

// Temporal retries a notice within seconds. The long waits are timers, which do not hold up continue-as-new.
const OPTIONS = { startToCloseTimeout: 15_000, retry: { maximumAttempts: 3 } };

/** Delivers notices in order. */
export async function deliverNotices({ state, steps }: Conversation): Promise<never> {
  for (;;) {
    await until(() => state.outbox.length > 0);
    const [item] = state.outbox;
    if (!item) continue;
    await until(() => state.closing !== undefined, { at: item.retryAt, summary: 'Wait to try the notifier again' });
    const options = { ...OPTIONS, summary: `Notify: ${item.notice.type.replace('_', ' ')}` };
    try {
      await steps.run(() => activity('steadyhand.notify', item.notice, options));
      removeNotice(state, item);
    } catch (error) {
      if (!(error instanceof ActivityFailure)) throw error;
      takeFailedNotice(momentOf(state), item);
    }
  }
}
