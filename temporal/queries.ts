import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, QueryNotRegisteredError } from '@temporalio/client';
import { SteadyhandError } from '../contract/errors.ts';
import { explain, GRPC, grpcFailure, hasCode, noWorker } from './failures.ts';
import type { Settings } from './settings.ts';

/** A Temporal client and its settings, as Steadyhand's client and the activities both use them. */
export interface TemporalAccess {
  client: Client;
  settings: Settings;
}

/** A conversation, or one run of it. */
export interface Target {
  id: string;
  runId?: string;
}

const CALL_TIMEOUT_MS = 10_000;
const RETRY_MS = 200;
const MAX_REFUSALS = 5;
const MAX_TRIES = 3;
const JUST_STARTED_MS = 2_000;
const WORKFLOW_QUEUE = 1;

/** Makes one request of the server, with a deadline and with errors that name their fix. */
export async function request<T>(
  temporal: TemporalAccess,
  conversationId: string | undefined,
  send: () => Promise<T>,
): Promise<T> {
  try {
    return await temporal.client.withDeadline(Date.now() + CALL_TIMEOUT_MS, send);
  } catch (error) {
    throw explain(error, temporal.settings, conversationId);
  }
}

/** When a worker last began to poll for this task queue's workflows, in epoch milliseconds. */
export async function lastPolledAt(temporal: TemporalAccess): Promise<number> {
  const { namespace, taskQueue: name } = temporal.settings;
  const { pollers } = await request(temporal, undefined, () =>
    temporal.client.workflowService.describeTaskQueue({
      namespace,
      taskQueue: { name },
      taskQueueType: WORKFLOW_QUEUE,
    }),
  );
  return Math.max(0, ...pollers.map((poller) => Number(poller.lastAccessTime?.seconds ?? 0) * 1000));
}

interface Query {
  name: string;
  input?: unknown;
  /** Default: 10 seconds, tried up to three times if a worker is polling. */
  timeoutMs?: number;
}

/** Retries a query that timed out while a worker polls: the worker that had it may have stopped, or be busy. */
export async function query<T>(temporal: TemporalAccess, target: Target, asked: Query): Promise<T> {
  for (let tries = 1; ; tries++) {
    const startedAt = Date.now();
    try {
      return await queryOnce(temporal, target, asked);
    } catch (error) {
      const mayWait = hasCode(error, 'no_worker') && asked.timeoutMs === undefined && tries < MAX_TRIES;
      if (!mayWait || (await lastPolledAt(temporal)) < startedAt - JUST_STARTED_MS) throw error;
    }
  }
}

async function queryOnce<T>(
  { client, settings }: TemporalAccess,
  { id, runId }: Target,
  { name, input, timeoutMs = CALL_TIMEOUT_MS }: Query,
): Promise<T> {
  const handle = client.workflow.getHandle(id, runId);
  const deadline = Date.now() + timeoutMs;
  let args = [input];
  let refusals = 0;
  for (;;) {
    try {
      return await client.withDeadline(deadline, () => handle.query<T, unknown[]>(name, ...args));
    } catch (error) {
      // The SDK's name for any query that a worker failed, as workflows/late-query.ts does. Encryption hides the reason.
      if (error instanceof QueryNotRegisteredError && ++refusals <= MAX_REFUSALS) {
        const { status } = await request({ client, settings }, id, () => handle.describe());
        if (status.name !== 'RUNNING') args = [input, 'ended'];
        continue;
      }
      const { code, details = '' } = grpcFailure(error) ?? {};
      // A run that has only just begun, or whose worker is starting, is not ready for a moment.
      const notReady = code === GRPC.failedPrecondition;
      if (notReady && Date.now() + RETRY_MS < deadline) await sleep(RETRY_MS);
      else if (notReady && /failed state/i.test(details)) throw stuck(id, error);
      else if (notReady || code === GRPC.deadlineExceeded || code === GRPC.cancelled) throw noWorker(settings, error);
      else throw explain(error, settings, id);
    }
  }
}

const stuck = (id: string, cause: unknown): SteadyhandError =>
  new SteadyhandError(
    'no_worker',
    `No worker can run the conversation ${JSON.stringify(id)}: its workflow task keeps failing. The worker's log and the Temporal UI say why.`,
    { cause },
  );

/** Quotes text for a visibility query. */
export const quoted = (text: string): string => `'${text.replace(/['\\]/g, '\\$&')}'`;
