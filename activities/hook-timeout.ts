/** Runs the application's code, and stops waiting for it when the signal aborts, even if it ignores the signal. */
export function within<T>(signal: AbortSignal, work: () => T | Promise<T>): Promise<T> {
  return new Promise<T>((resolve, reject) => {
    signal.throwIfAborted();
    const abort = () => reject(signal.reason);
    signal.addEventListener('abort', abort, { once: true });
    (async () => work())()
      .then(resolve, reject)
      .finally(() => signal.removeEventListener('abort', abort));
  });
}

/** Schemas, predicates and system prompts get this long. */
export const withHookTimeout = <T>(work: () => T | Promise<T>): Promise<T> => within(AbortSignal.timeout(5_000), work);
