/** Only `passed` and `failed` say anything about the agent. */
export type Outcome =
  | 'passed'
  | 'failed'
  /** The model's API was down, or refused the key. */
  | 'outage'
  /** The suite's own code or set-up broke. */
  | 'error'
  /** Cut short by the dollar cap or Ctrl-C. */
  | 'stopped';

/** Ends a trial before its check has passed. */
export class TrialEnd extends Error {
  readonly outcome: Exclude<Outcome, 'passed'>;
  /** Every later trial would end in the same way. */
  readonly endsRun: boolean;

  constructor(outcome: Exclude<Outcome, 'passed'>, message: string, { endsRun = false } = {}) {
    super(message);
    this.outcome = outcome;
    this.endsRun = endsRun;
  }
}

export interface TrialResult {
  number: number;
  outcome: Outcome;
  /** Why it did not pass. */
  reason?: string;
  /** The agent's, its sub-agents' and the simulated user's. Null if a model had no known price. */
  dollars: number | null;
  rounds: number;
  seconds: number;
  /** Of a trial that did not pass. */
  transcript?: string[];
}

export const textOfError = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Runs one of the suite's own functions. If it throws, that is no fault of the agent. */
export async function inSuiteCode<T>(name: string, run: () => T): Promise<Awaited<T>> {
  try {
    return await run();
  } catch (error) {
    throw new TrialEnd('error', `${name} threw: ${textOfError(error)}`);
  }
}
