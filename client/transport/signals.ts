import { setTimeout as sleep } from 'node:timers/promises';
import { SteadyhandError } from '../../contract/errors.ts';
import type { LogEntry, Lookup } from '../../contract/log.ts';
import { hasCode } from '../../temporal/failures.ts';
import { isOpen } from '../../temporal/history.ts';
import { request } from '../../temporal/queries.ts';
import { findEntry } from '../reading.ts';
import type { ClientAccess } from './access.ts';
import { isTemporary } from './retry.ts';
import { checkOwn, describeOwn } from './scope.ts';

export const closedError = (id: string): SteadyhandError =>
  new SteadyhandError('closed', `The conversation ${JSON.stringify(id)} has closed. Start one with a new id.`);

/** Returns false if the conversation has ended. Throws `not_found` if there never was one. */
export async function signal(temporal: ClientAccess, id: string, name: string, payload?: unknown): Promise<boolean> {
  await checkOwn(temporal, id);
  try {
    await request(temporal, id, () =>
      temporal.client.workflow.getHandle(id).signal(name, ...(payload === undefined ? [] : [payload])),
    );
    return true;
  } catch (error) {
    // The signal that takes a history past Temporal's limit terminates the workflow, and fails.
    if (!hasCode(error, 'not_found', 'temporal_error')) throw error;
    if (isOpen(await describeOwn(temporal, id)) && error.code !== 'not_found') throw error;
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
  /** The workflow has taken it, and has recorded no outcome yet. */
  | { kind: 'pending' }
  /** Temporal has the signal, and no worker has said what came of it. */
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
  if (found === 'pending') return { kind: 'pending' };
  if (delivered) return { kind: 'delivered' };
  const workerAnswered = found !== 'no_answer';
  return mayBeRepeat && !workerAnswered ? { kind: 'maybe_taken' } : { kind: 'too_late', workerAnswered };
}

export async function readBack(temporal: ClientAccess, id: string, lookup: Lookup, awaitPending = false) {
  const waitMs = temporal.workerWaitMs();
  const deadline = Date.now() + waitMs * 2;
  try {
    for (;;) {
      const found = await findEntry(temporal, id, lookup, waitMs);
      if (found !== 'pending' || !awaitPending || Date.now() > deadline) return found;
      await sleep(50);
    }
  } catch (error) {
    // The signal is in the history either way, so an error here must not make the caller think that it is not.
    if (isTemporary(error)) return 'no_answer';
    throw error;
  }
}
