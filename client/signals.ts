import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../connection/failures.ts';
import { SteadyhandError } from '../contract/errors.ts';
import type { LogEntry, Lookup } from '../contract/log.ts';
import { lookUp } from '../store/log-reader.ts';
import { type Link, request } from '../store/queries.ts';

/** How long a signal's sender waits for a worker to say what became of it. */
export const READ_BACK_MS = 5_000;

export const closedError = (id: string): SteadyhandError =>
  new SteadyhandError('closed', `The conversation ${JSON.stringify(id)} has closed. Start one with a new id.`);

/** What is sent again may have been taken before the conversation closed, and only a worker can say. */
export const CLOSED_UNCONFIRMED = 'The conversation has closed, and no worker has said whether it took this before.';

export const describeWorkflow = (link: Link, id: string) =>
  request(link, id, () => link.client.workflow.getHandle(id).describe());

/** Returns false if the conversation has ended. Throws `not_found` if there never was one. */
export async function signal(link: Link, id: string, name: string, payload?: unknown): Promise<boolean> {
  try {
    await request(link, id, () =>
      link.client.workflow.getHandle(id).signal(name, ...(payload === undefined ? [] : [payload])),
    );
    return true;
  } catch (error) {
    if (!hasCode(error, 'not_found')) throw error;
    await describeWorkflow(link, id);
    return false;
  }
}

/** A signal has no reply, so this reads what the workflow recorded. It is `unconfirmed` if no worker says. */
export async function readBack(
  link: Link,
  id: string,
  lookup: Lookup,
  { awaitPending }: { awaitPending: boolean },
): Promise<LogEntry | 'pending' | 'unconfirmed' | undefined> {
  const deadline = Date.now() + READ_BACK_MS * 2;
  try {
    for (;;) {
      const found = await lookUp(link, id, lookup, READ_BACK_MS);
      if (found !== 'pending' || !awaitPending) return found;
      if (Date.now() > deadline) return 'unconfirmed';
      await sleep(50);
    }
  } catch (error) {
    // The signal is in the history either way, so an error here must not make the caller think that it is not.
    if (hasCode(error, 'no_worker', 'no_server')) return 'unconfirmed';
    throw error;
  }
}
