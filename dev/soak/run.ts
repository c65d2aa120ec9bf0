import { setTimeout as sleep } from 'node:timers/promises';
import { SteadyhandError } from 'steadyhand/client';
import type { Cues } from './cues.ts';
import type { Plan } from './plan.ts';
import type { SoakRecord, Tally } from './record.ts';

/** A job of the bank's, which a call waits for. */
export interface Job {
  key: string;
  ref: string;
  isPending: boolean;
  /** The conversation is known to wait for it. */
  isAwaited?: boolean;
  /** Commits or fails it unless it has ended, and sends its completion. */
  finish(): Promise<void>;
}

/** What all parts of one run share. */
export interface Run {
  seed: string;
  plan: Plan;
  record: SoakRecord;
  tally: Tally;
  cues: Cues;
  /** The transfers, by `ref`, whose fee has risen. */
  risenFees: Set<string>;
  jobs: Job[];
  /** Aborts when the time is up. */
  signal: AbortSignal;
}

export const pause = ({ signal }: Run, ms: number): Promise<void> => sleep(ms, undefined, { signal });

export async function until(run: Run, holds: () => Promise<boolean>): Promise<void> {
  while (!(await persist(run, holds))) await pause(run, 500);
}

/** A killed worker's tasks time out, which can look like a stuck run. A task that fails with an error is no outage. */
const isOutage = ({ code, message }: SteadyhandError): boolean =>
  ['no_server', 'no_worker', 'overloaded'].includes(code) || (code === 'stuck' && message.includes('It times out'));

/** Tries again through an outage, as an application would. */
export async function persist<T>(run: Run, request: () => Promise<T>): Promise<T> {
  for (;;) {
    run.signal.throwIfAborted();
    try {
      return await request();
    } catch (error) {
      if (error instanceof SteadyhandError && !isOutage(error)) throw error;
      run.tally.add(`client retry: ${error instanceof SteadyhandError ? error.code : String(error).slice(0, 80)}`);
      await pause(run, 500);
    }
  }
}

export function noteCrash({ record, signal }: Run, who: string, error: unknown): void {
  if (!signal.aborted) record.crashes.push(`${who}: ${error}`);
}
