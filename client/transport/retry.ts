import { setTimeout as sleep } from 'node:timers/promises';
import { GRPC, grpcFailure, hasCode } from '../../temporal/failures.ts';

const RETRY_MS = 500;

/** Whether a failure is temporary: no worker, no server, or a server that is over a limit. */
export const isTemporary = (error: unknown): boolean =>
  hasCode(error, 'no_worker', 'no_server') || grpcFailure(error)?.code === GRPC.resourceExhausted;

export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
    if (signal.aborted) abort();
    else signal.addEventListener('abort', abort, { once: true });
  });
}

/** Repeats a read through restarts of workers and of the server. */
export async function retryWhileUnavailable<T>(read: () => Promise<T>, signal: AbortSignal): Promise<T> {
  for (;;) {
    signal.throwIfAborted();
    try {
      return await unlessAborted(read(), signal);
    } catch (error) {
      if (!isTemporary(error)) throw error;
      await unlessAborted(sleep(RETRY_MS), signal);
    }
  }
}
