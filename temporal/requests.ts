import { AsyncLocalStorage } from 'node:async_hooks';
import type { Client } from '@temporalio/client';
import { explain, hasCode, overloaded } from './failures.ts';
import type { Settings } from './settings.ts';

/** A Temporal client and its settings, as Steadyhand's client and the activities both use them. */
export interface TemporalAccess {
  client: Client;
  settings: Settings;
  /** Aborts when the client closes. */
  closed?: AbortSignal;
  isConnected?(): boolean;
  /** A query goes on waiting for a busy worker for at least this long. */
  workerWaitMs?(): number;
}

export const CALL_TIMEOUT_MS = 10_000;

/** Set around the calls that wait by themselves when Temporal has no room for them, so the connection need not retry. */
export const ownBackoff = new AsyncLocalStorage<true>();

/** Like `explain`, with what is known of the connection: a server that is connected is slow, not missing. */
export function explainRequest(temporal: TemporalAccess, error: unknown, conversationId?: string): unknown {
  const explained = explain(error, temporal.settings, conversationId);
  // A request on a closed connection fails in gRPC's own words.
  if (temporal.closed?.aborted && !hasCode(explained, 'no_server')) return temporal.closed.reason;
  if (!hasCode(explained, 'no_server') || !temporal.isConnected?.()) return explained;
  return overloaded(
    `Temporal at ${temporal.settings.connection.address} is connected, but did not answer in time`,
    error,
  );
}

/** Makes one request of the server, with a deadline and with errors that name their fix. */
export async function request<T>(
  temporal: TemporalAccess,
  conversationId: string | undefined,
  send: () => Promise<T>,
): Promise<T> {
  try {
    return await temporal.client.withDeadline(Date.now() + CALL_TIMEOUT_MS, send);
  } catch (error) {
    throw explainRequest(temporal, error, conversationId);
  }
}
