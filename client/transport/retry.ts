import { setTimeout as sleep } from 'node:timers/promises';
import type { SteadyhandError } from '../../contract/errors.ts';
import { hasCode } from '../../temporal/failures.ts';

const RETRY_MS = { first: 250, longest: 5_000 };

/** Whether a failure can end without the caller doing anything. */
export const isTemporary = (error: unknown): error is SteadyhandError =>
  hasCode(error, 'no_worker', 'no_server', 'overloaded', 'stuck');

/** The pause after some failures in a row. The jitter keeps clients that failed together from coming back together. */
export const backoffMs = (failures: number): number =>
  Math.min(RETRY_MS.first * 2 ** failures, RETRY_MS.longest) * (0.5 + Math.random() / 2);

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
  for (let failures = 0; ; failures++) {
    signal.throwIfAborted();
    try {
      return await unlessAborted(read(), signal);
    } catch (error) {
      if (!isTemporary(error)) throw error;
      await unlessAborted(sleep(backoffMs(hasCode(error, 'overloaded') ? failures : 1)), signal);
    }
  }
}
