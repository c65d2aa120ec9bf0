import { setTimeout as sleep } from 'node:timers/promises';
import { Connection, defaultGrpcRetryOptions, makeGrpcRetryInterceptor } from '@temporalio/client';
import { SteadyhandError } from '../../contract/errors.ts';
import { explain, hasCode, isOverConcurrencyLimit, isQueryBufferFull, noServer } from '../../temporal/failures.ts';
import { ownBackoff } from '../../temporal/requests.ts';
import type { Settings } from '../../temporal/settings.ts';

const CONNECT_TIMEOUT_MS = 4_000;
const LONGEST_RETRY_WAIT_MS = 2_000;
/** The SDK's own default lacks the `grpc.` prefix, which leaves a limit of 4 MB. One page of history can be more. */
const CHANNEL = { 'grpc.max_receive_message_length': 128 * 1024 * 1024 };

const CHANNEL_READY = 2;

interface OpenConnection {
  connection: Connection;
  isConnected(): boolean;
  close(): Promise<void>;
}

/** The SDK's retry timers outlive its connection, and one that fires after a close crashes the process. `close` waits for them. */
export async function openConnection(settings: Settings): Promise<OpenConnection> {
  const usual = defaultGrpcRetryOptions();
  let closing = false;
  let lastRetryAt = 0;
  const retrying = (callerWaits: boolean) =>
    makeGrpcRetryInterceptor({
      retryableDecider(attempt, status) {
        if (callerWaits && (isOverConcurrencyLimit(status) || isQueryBufferFull(status))) return false;
        return !closing && usual.retryableDecider(attempt, status);
      },
      delayFunction(attempt, status) {
        const delay = Math.min(usual.delayFunction(attempt, status), LONGEST_RETRY_WAIT_MS);
        lastRetryAt = Math.max(lastRetryAt, Date.now() + delay);
        return delay;
      },
    });
  const connection = Connection.lazy({
    ...settings.connection,
    connectTimeout: CONNECT_TIMEOUT_MS,
    channelArgs: CHANNEL,
    interceptors: [(options, next) => retrying(ownBackoff.getStore() === true)(options, next)],
  });
  const close = async () => {
    closing = true;
    // Timers fire in the order of their times, so this one comes after them all, even if they are overdue.
    await sleep(Math.max(0, lastRetryAt - Date.now()) + 5);
    await connection.close();
  };
  await connection.ensureConnected().catch(async (cause: unknown) => {
    await close();
    const explained = explain(cause, settings);
    throw explained instanceof SteadyhandError && !hasCode(explained, 'temporal_error')
      ? explained
      : noServer(settings, cause);
  });
  // biome-ignore lint/complexity/useLiteralKeys: the SDK's gRPC client is protected, and nothing else knows the state.
  const isConnected = () => connection['client'].getChannel().getConnectivityState(false) === CHANNEL_READY;
  return { connection, isConnected, close };
}
