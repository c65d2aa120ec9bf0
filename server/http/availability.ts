import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../client/connect.ts';
import { unavailable } from './problem.ts';

const PROBE_AFTER_MS = 500;
const PROBE_DEADLINE_MS = 2_000;

/** Callers who overlap share one run. */
function singleFlight(work: () => Promise<unknown>): () => Promise<unknown> {
  let running: Promise<unknown> | undefined;
  return () => {
    running ??= work().finally(() => {
      running = undefined;
    });
    return running;
  };
}

/** Temporal's client retries for ten seconds, which is too long for a front end to hang. */
export class Availability {
  readonly #probe: () => Promise<unknown>;
  readonly checkHealth: () => Promise<unknown>;

  constructor(client: Client) {
    const { temporal } = client;
    this.#probe = singleFlight(() =>
      temporal.withDeadline(Date.now() + PROBE_DEADLINE_MS, () => temporal.workflowService.getSystemInfo({})),
    );
    this.checkHealth = singleFlight(() => client.checkHealth());
  }

  /** Gives the response, or a 503 as soon as it is slow and Temporal is found to be down. */
  async failFastOnOutage(response: Promise<Response>): Promise<Response> {
    const done = new AbortController();
    const outage = async (): Promise<never> => {
      for (;;) {
        await sleep(PROBE_AFTER_MS, undefined, { signal: done.signal });
        await this.#probe().catch((cause: unknown) => Promise.reject(unavailable(cause)));
      }
    };
    try {
      return await Promise.race([response, outage()]);
    } catch (error) {
      // A response that comes after all may be a stream, which nobody would close.
      response.then(({ body }) => body?.cancel()).catch(() => undefined);
      throw error;
    } finally {
      done.abort();
    }
  }
}
