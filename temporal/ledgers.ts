// Talks to the workflows that keep budgets.
import { WithStartWorkflowOperation } from '@temporalio/client';
import {
  type Allowance,
  type BudgetStanding,
  LEDGER,
  type LedgerNews,
  type ReservationReply,
  type ReservationRequest,
  standingOf,
} from '../contract/budgets.ts';
import { WORKFLOWS } from '../contract/names.ts';
import { hasCode } from './failures.ts';
import { query, request, type TemporalAccess } from './queries.ts';

/** Starts the ledger if it has ended or never ran. Asking again with the same key changes nothing. */
export function reserve(
  temporal: TemporalAccess,
  { id, name, ...allowance }: Allowance,
  asked: Pick<ReservationRequest, 'key' | 'amount' | 'holder' | 'grant'>,
): Promise<ReservationReply> {
  const startWorkflowOperation = new WithStartWorkflowOperation(WORKFLOWS.budget, {
    workflowId: id,
    taskQueue: temporal.settings.taskQueue,
    workflowIdConflictPolicy: 'USE_EXISTING',
    staticSummary: `Keeps the budget \`${name}\` of one owner`,
  });
  const args: [ReservationRequest] = [{ ...allowance, ...asked }];
  return request(temporal, undefined, () =>
    temporal.client.workflow.executeUpdateWithStart(LEDGER.reserve, { args, startWorkflowOperation }),
  );
}

/** A ledger that has ended holds no reservation, so there is then nothing to tell it. */
export async function settle(temporal: TemporalAccess, id: string, news: LedgerNews): Promise<void> {
  try {
    await request(temporal, id, () => temporal.client.workflow.getHandle(id).signal(LEDGER.settle, news));
  } catch (error) {
    if (!hasCode(error, 'not_found')) throw error;
  }
}

export async function readStanding(
  temporal: TemporalAccess,
  { id, limit, windowMs }: Allowance,
): Promise<BudgetStanding> {
  try {
    return standingOf(
      limit,
      await query(temporal, { id }, { name: LEDGER.standing, input: { now: Date.now(), windowMs } }),
    );
  } catch (error) {
    if (hasCode(error, 'not_found')) return standingOf(limit, { spent: 0, reserved: 0 });
    throw error;
  }
}
