import { setTimeout as sleep } from 'node:timers/promises';
import { QueryNotRegisteredError, type WorkflowClient } from '@temporalio/client';
import { SteadyhandError } from '../contract/errors.ts';
import {
  GRPC,
  grpcFailure,
  hasCode,
  isOverConcurrencyLimit,
  isQueryBufferFull,
  noServer,
  noWorker,
  overloaded,
} from './failures.ts';
import { stuckError } from './history.ts';
import { CALL_TIMEOUT_MS, explainRequest, ownBackoff, request, type TemporalAccess } from './requests.ts';

export { request, type TemporalAccess };

/** A conversation, or one run of it. */
export interface Target {
  id: string;
  runId?: string;
  /** The client to query it through, if not the usual one. */
  via?: WorkflowClient;
  /** For a run that has ended: the extra time that a worker needs to replay it, as it does for every query. */
  replayMs?: number;
}

/** A worker replays about 6 MB a second, and may be busy. */
const REPLAY_MS_PER_MB = 1_500;
export const LARGEST_RUN_BYTES = 50 * 1024 * 1024;

export const endedTarget = (id: string, runId: string, bytes = LARGEST_RUN_BYTES): Target => ({
  id,
  runId,
  replayMs: Math.ceil((bytes / 1024 / 1024) * REPLAY_MS_PER_MB),
});

const RETRY_MS = 200;
const STUCK_RETRY_MS = 1_000;
const MAX_REFUSALS = 5;
const MAX_TRIES = 3;
const JUST_STARTED_MS = 2_000;
const WORKFLOW_QUEUE = 1;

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
  const patientUntil = Date.now() + (temporal.workerWaitMs?.() ?? 0);
  for (let tries = 1; ; tries++) {
    const startedAt = Date.now();
    try {
      return await queryOnce(temporal, target, asked);
    } catch (error) {
      if (!hasCode(error, 'no_worker') || asked.timeoutMs !== undefined) throw error;
      if ((await lastPolledAt(temporal)) < startedAt - JUST_STARTED_MS) throw error;
      if (tries >= MAX_TRIES && Date.now() >= patientUntil) {
        throw overloaded(
          `The workers on the task queue "${temporal.settings.taskQueue}" did not answer in time`,
          error,
        );
      }
    }
  }
}

async function queryOnce<T>(
  temporal: TemporalAccess,
  { id, runId, via, replayMs }: Target,
  { name, input, timeoutMs = CALL_TIMEOUT_MS }: Query,
): Promise<T> {
  const { client, settings } = temporal;
  const handle = (via ?? client.workflow).getHandle(id, runId);
  const deadline = Date.now() + timeoutMs + (replayMs ?? 0);
  let args = replayMs === undefined ? [input] : [input, 'ended'];
  let refusals = 0;
  for (;;) {
    try {
      return await ownBackoff.run(true, () =>
        client.withDeadline(deadline, () => handle.query<T, unknown[]>(name, ...args)),
      );
    } catch (error) {
      // The SDK's name for any query that a worker failed, as workflows/late-query.ts does. Encryption hides the reason.
      if (error instanceof QueryNotRegisteredError && ++refusals <= MAX_REFUSALS) {
        const { status } = await request(temporal, id, () => handle.describe());
        if (status.name !== 'RUNNING') args = [input, 'ended'];
        continue;
      }
      if (error instanceof QueryNotRegisteredError) {
        const message = `The worker failed a query of ${JSON.stringify(id)}: ${error.message}`;
        throw new SteadyhandError('temporal_error', message, { cause: error });
      }
      const failure = grpcFailure(error);
      const { code, details = '' } = failure ?? {};
      if (isClosedBeforeFirstTask(error)) throw explainRequest(temporal, error, id);
      if (code === GRPC.failedPrecondition && /failed state/i.test(details)) {
        const { status } = await request(temporal, id, () => handle.describe());
        // A worker that has just been fixed may be about to finish the task, unless the run has ended.
        if (status.name !== 'RUNNING' || Date.now() + STUCK_RETRY_MS >= deadline)
          throw await stuckError(temporal, { id, runId });
        await sleep(STUCK_RETRY_MS / 2);
        continue;
      }
      // A run that has only just begun, or whose worker is starting or busy, is not ready for a moment.
      const notReady = code === GRPC.failedPrecondition || isQueryBufferFull(failure);
      const timedOut = code === GRPC.deadlineExceeded || code === GRPC.cancelled;
      if ((notReady || isOverConcurrencyLimit(failure)) && Date.now() + RETRY_MS * 2 < deadline) {
        await sleep(RETRY_MS * (0.5 + Math.random()));
      } else if ((notReady || timedOut) && !temporal.closed?.aborted) {
        throw temporal.isConnected?.() === false ? noServer(settings, error) : noWorker(settings, error);
      } else {
        throw explainRequest(temporal, error, id);
      }
    }
  }
}

/** Temporal answers no query for a run that was terminated before a worker had finished its first task. */
export const isClosedBeforeFirstTask = (error: unknown): boolean =>
  /closed before WorkflowTaskStarted/i.test(grpcFailure(error)?.details ?? '');

/** Quotes text for a visibility query. */
export const quoted = (text: string): string => `'${text.replace(/['\\]/g, '\\$&')}'`;
