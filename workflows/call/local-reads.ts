import type { AttemptInput, AttemptResult } from '../../contract/activities.ts';
import { localActivity } from '../conversation/steps.ts';

interface Batch {
  calls: AttemptInput[];
  results: Promise<(AttemptResult | null)[]>;
}

/**
 * Runs the reads that are ready together in one local activity, and one such at a time. Several could end in another
 * grouping on replay, which would change the order of the log.
 */
export class LocalReads {
  #open: Batch | undefined;
  #last: Promise<unknown> | undefined;

  async run(call: AttemptInput): Promise<AttemptResult | undefined> {
    this.#open ??= this.#begin();
    const { calls, results } = this.#open;
    const index = calls.push(call) - 1;
    return (await results)[index] ?? undefined;
  }

  #begin(): Batch {
    const calls: AttemptInput[] = [];
    const results = Promise.resolve(this.#last).then(() => {
      this.#open = undefined;
      return localActivity(
        'steadyhand.readLocally',
        calls,
        [...new Set(calls.map(({ tool }) => tool))].join(', ').slice(0, 200),
      );
    });
    this.#last = results;
    return { calls, results };
  }
}
