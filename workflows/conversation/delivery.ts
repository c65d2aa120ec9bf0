import { ActivityFailure, log, metricMeter, workflowInfo } from '@temporalio/workflow';
import type { Delivery } from '../../contract/record-entries.ts';
import { SIZES } from '../../contract/sizes.ts';
import { hasUndelivered, isDeliveryDue, nextDelivery, takeDelivery } from '../rules/delivery.ts';
import type { State } from '../rules/state.ts';
import { until } from '../sdk/until.ts';
import { activity, HEARTBEATING, localActivity, momentOf } from './steps.ts';

// Temporal's own retries add nothing to the history, however long the database is away.
const OPTIONS = {
  ...HEARTBEATING,
  scheduleToCloseTimeout: 7 * 24 * 60 * 60_000,
  retry: { maximumInterval: 60_000 },
  summary: 'Copy to the record',
};

const deliveryOf = (state: State, inlineBytes: number): Delivery =>
  nextDelivery(momentOf(state), workflowInfo().firstExecutionRunId, inlineBytes);

function reportLoss({ owner }: Delivery): void {
  const message = 'Entries did not reach the record. Run `steadyhand record backfill`';
  log.error(message, { conversationId: owner.id, agent: owner.agent });
  const losses = metricMeter.createCounter('steadyhand_record_losses', undefined, 'Deliveries that were given up');
  losses.add(1, { agent: owner.agent });
}

/** A delivery is no step, so nothing waits for it. If the run ends first, the next one sends the same entries again. */
export async function deliverToRecord(state: State): Promise<never> {
  for (;;) {
    await until(() => isDeliveryDue(state));
    const delivery = deliveryOf(state, SIZES.inlineDeliveryBytes);
    try {
      takeDelivery(state, { ...delivery, ...(await activity('steadyhand.record', delivery, OPTIONS)) });
    } catch (error) {
      if (!(error instanceof ActivityFailure)) throw error;
      reportLoss(delivery);
      takeDelivery(state, delivery);
    }
  }
}

/** Resolves once the record has the whole log, or a delivery workflow has taken over. Signals can add to it meanwhile. */
export async function deliverLast(state: State): Promise<void> {
  while (hasUndelivered(state)) {
    const delivery = deliveryOf(state, SIZES.segmentBytes);
    await localActivity('steadyhand.recordLast', delivery, 'Copy the rest to the record');
    takeDelivery(state, delivery);
  }
}

/**
 * Delivers the end of a log that the record could not take at once, so that nobody waits for the database.
 * @opaque
 */
export async function steadyhandDelivery(delivery: Delivery): Promise<void> {
  try {
    await activity('steadyhand.record', delivery, OPTIONS);
  } catch (error) {
    reportLoss(delivery);
    throw error;
  }
}
