import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { explain, GRPC, grpcFailure, noWorker } from '../connection/failures.ts';
import type { Settings } from '../connection/settings.ts';
import { SteadyhandError } from '../contract/errors.ts';

/** The way to Temporal, for a client or an activity. */
export interface Link {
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

/** Makes one request of the server, with a deadline and with errors that name their fix. */
export async function request<T>(link: Link, conversationId: string | undefined, send: () => Promise<T>): Promise<T> {
  try {
    return await link.client.withDeadline(Date.now() + CALL_TIMEOUT_MS, send);
  } catch (error) {
    throw explain(error, link.settings, conversationId);
  }
}

export async function query<T>(
  { client, settings }: Link,
  { id, runId }: Target,
  { name, input, timeoutMs = CALL_TIMEOUT_MS }: { name: string; input?: unknown; timeoutMs?: number },
): Promise<T> {
  const handle = client.workflow.getHandle(id, runId);
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    try {
      return await client.withDeadline(deadline, () => handle.query<T, [unknown]>(name, input));
    } catch (error) {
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
