import { setTimeout as sleep } from 'node:timers/promises';
import { SteadyhandError } from '../../contract/errors.ts';
import type { LogEntry, Lookup } from '../../contract/log.ts';
import { hasCode } from '../../temporal/failures.ts';
import { lookUp } from '../../temporal/log-reader.ts';
import { request, type TemporalAccess } from '../../temporal/queries.ts';
import type { ClientAccess } from './access.ts';

export const closedError = (id: string): SteadyhandError =>
  new SteadyhandError('closed', `The conversation ${JSON.stringify(id)} has closed. Start one with a new id.`);

export const describeWorkflow = (temporal: TemporalAccess, id: string) =>
  request(temporal, id, () => temporal.client.workflow.getHandle(id).describe());

/** Returns false if the conversation has ended. Throws `not_found` if there never was one. */
export async function signal(temporal: TemporalAccess, id: string, name: string, payload?: unknown): Promise<boolean> {
  try {
    await request(temporal, id, () =>
      temporal.client.workflow.getHandle(id).signal(name, ...(payload === undefined ? [] : [payload])),
    );
    return true;
  } catch (error) {
    if (!hasCode(error, 'not_found')) throw error;
    await describeWorkflow(temporal, id);
    return false;
  }
}

interface Submission {
  name: string;
  payload: unknown;
  /** Finds what the workflow recorded about it. */
  lookup: Lookup;
  /** The caller chose its id, so it may have been sent before. */
  mayBeRepeat: boolean;
  /** Whether to wait while the workflow is still judging it. */
  awaitPending?: boolean;
}

type Receipt =
  | { kind: 'recorded'; entry: LogEntry }
  /** Temporal has the signal, and no worker has recorded an outcome. */
  | { kind: 'delivered' }
  /** The conversation has closed, and only a worker could say whether it took this before. */
  | { kind: 'maybe_taken' }
  /** The conversation closed without it. */
  | { kind: 'too_late'; workerAnswered: boolean };

export const MAYBE_TAKEN = 'The conversation has closed, and no worker has said whether it took this before.';

/** A signal has no reply, so this sends one and then reads what the workflow recorded. */
export async function submit(temporal: ClientAccess, id: string, submission: Submission): Promise<Receipt> {
  const { name, payload, lookup, mayBeRepeat, awaitPending = false } = submission;
  const delivered = await signal(temporal, id, name, payload);
  const found = await readBack(temporal, id, lookup, delivered && awaitPending);
  if (typeof found === 'object') return { kind: 'recorded', entry: found };
  if (delivered) return { kind: 'delivered' };
  const workerAnswered = found !== 'no_answer';
  return mayBeRepeat && !workerAnswered ? { kind: 'maybe_taken' } : { kind: 'too_late', workerAnswered };
}

async function readBack(temporal: ClientAccess, id: string, lookup: Lookup, awaitPending: boolean) {
  const waitMs = temporal.workerWaitMs();
  const deadline = Date.now() + waitMs * 2;
  try {
    for (;;) {
      const found = await lookUp(temporal, id, lookup, waitMs);
      if (found !== 'pending' || !awaitPending || Date.now() > deadline) return found;
      await sleep(50);
    }
  } catch (error) {
    // The signal is in the history either way, so an error here must not make the caller think that it is not.
    if (hasCode(error, 'no_worker', 'no_server')) return 'no_answer';
    throw error;
  }
}
