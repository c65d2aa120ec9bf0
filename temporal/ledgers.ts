// Talks to the workflows that keep budgets.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, WithStartWorkflowOperation } from '@temporalio/client';
import {
  type Allowance,
  type BudgetStanding,
  LEDGER,
  type LedgerNews,
  type LedgerRef,
  type ReservationReply,
  type ReservationRequest,
  standingOf,
} from '../contract/budgets.ts';
import { WORKFLOWS } from '../contract/names.ts';
import { hasCode } from './failures.ts';
import { query, request, type TemporalAccess } from './queries.ts';
import { CALL_TIMEOUT_MS } from './requests.ts';

const BATCH_SIZE = 100;
/** A request that fails is made again for this long. Only then does the failure use up an activity's attempt. */
const PATIENCE_MS = CALL_TIMEOUT_MS * 1.5;

interface Batch {
  requests: ReservationRequest[];
  isSent: boolean;
  replies: Promise<ReservationReply[]>;
}

const latestBatches = new WeakMap<Client, Map<string, Batch>>();

/** An activity's cancellation aborts its requests. But a batch serves other activities too, and spending must be told. */
const uncancellable = <T>(temporal: TemporalAccess, id: string | undefined, send: () => Promise<T>): Promise<T> =>
  temporal.client.withAbortSignal(new AbortController().signal, () => request(temporal, id, send));

async function withRetries<T>(work: () => Promise<T>): Promise<T> {
  const deadline = Date.now() + PATIENCE_MS;
  for (let waitMs = 50; ; waitMs = Math.min(waitMs * 2, 1_000)) {
    try {
      return await work();
    } catch (error) {
      if (!hasCode(error, 'overloaded', 'no_server', 'temporal_error') || Date.now() > deadline) throw error;
      await sleep(waitMs * (0.5 + Math.random()));
    }
  }
}

function sendBatch(temporal: TemporalAccess, { id, name }: LedgerRef, requests: ReservationRequest[]) {
  const startWorkflowOperation = new WithStartWorkflowOperation(WORKFLOWS.budget, {
    workflowId: id,
    taskQueue: temporal.settings.taskQueue,
    workflowIdConflictPolicy: 'USE_EXISTING',
    staticSummary: `Keeps the budget \`${name}\` of one owner`,
  });
  const args: [ReservationRequest[]] = [requests];
  return uncancellable<ReservationReply[]>(temporal, undefined, () =>
    temporal.client.workflow.executeUpdateWithStart(LEDGER.reserve, { args, startWorkflowOperation }),
  );
}

/** A workflow takes ten updates at once. So a worker sends a ledger one at a time, with all that has come up meanwhile. */
function openBatch(temporal: TemporalAccess, ledger: LedgerRef): Batch {
  const batches = latestBatches.get(temporal.client) ?? new Map<string, Batch>();
  latestBatches.set(temporal.client, batches);
  const before = batches.get(ledger.id);
  if (before && !before.isSent && before.requests.length < BATCH_SIZE) return before;
  const send = () => {
    batch.isSent = true;
    return sendBatch(temporal, ledger, batch.requests).finally(() => {
      if (batches.get(ledger.id) === batch) batches.delete(ledger.id);
    });
  };
  const batch: Batch = { requests: [], isSent: false, replies: Promise.resolve(before?.replies).then(send, send) };
  batches.set(ledger.id, batch);
  return batch;
}

/** Starts the ledger if it has ended or never ran. Asking again with the same key changes nothing. */
export async function reserve(
  temporal: TemporalAccess,
  { id, name, ...allowance }: Allowance,
  asked: Omit<ReservationRequest, keyof Allowance>,
): Promise<NonNullable<ReservationReply>> {
  const reply = await withRetries(async () => {
    const { requests, replies } = openBatch(temporal, { id, name });
    const index = requests.push({ ...allowance, ...asked }) - 1;
    return (await replies)[index];
  });
  if (!reply) throw new Error(`The budget "${name}" holds as many reservations as it can. Settle its unknown writes.`);
  return reply;
}

/** A ledger that has ended holds no reservation, so there is then nothing to tell it. */
export async function settle(temporal: TemporalAccess, id: string, news: LedgerNews): Promise<void> {
  const send = () => temporal.client.workflow.getHandle(id).signal(LEDGER.settle, news);
  try {
    await withRetries(() => uncancellable(temporal, id, send));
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
