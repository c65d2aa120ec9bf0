import type { ClientAccess } from '../transport/access.ts';
import type { ConversationEvent } from './events.ts';

/** Adds a `stuck` event whenever the workflow task keeps failing, while `read` waits for queries that Temporal refuses. */
export async function* withStuckEvents(
  temporal: ClientAccess,
  id: string,
  given: AbortSignal | undefined,
  read: (signal: AbortSignal) => AsyncGenerator<ConversationEvent>,
): AsyncGenerator<ConversationEvent> {
  const done = new AbortController();
  const signal = AbortSignal.any([done.signal, temporal.closed, ...(given ? [given] : [])]);
  signal.throwIfAborted();
  const { watcher, release } = temporal.watchers.acquire(id);
  // A loop that is only aborted, and never resumed, must stop watching too.
  signal.addEventListener('abort', release, { once: true });
  const reasons: string[] = [];
  let wake = () => {};
  watcher.onStuck(({ message }) => {
    reasons.push(message);
    wake();
  }, signal);
  const events = read(signal);
  try {
    for (let next: Promise<IteratorResult<ConversationEvent>> | undefined; ; ) {
      while (reasons.length > 0) yield { type: 'stuck', detail: reasons.shift() as string };
      next ??= events.next();
      const result = await Promise.race([
        next,
        new Promise<void>((resolve) => {
          wake = resolve;
        }),
      ]);
      if (!result) continue;
      if (result.done) return;
      next = undefined;
      yield result.value;
    }
  } finally {
    done.abort();
    await events.return(undefined);
  }
}
