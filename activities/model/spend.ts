import { ApplicationFailure, activityInfo, CancelledFailure, heartbeat } from '@temporalio/activity';
import type { Spent } from '../../contract/activities.ts';
import { addUsage, type Caps, NO_USAGE, totalTokens, type Usage } from '../../contract/usage.ts';
import { withHeartbeat } from '../heartbeat.ts';
import type { PartialText } from './partial-text.ts';

/** Counts every token that an activity buys. Heartbeats carry the count from one attempt to the next. */
export class SpendMeter {
  /** The reply so far, which viewers may read from the same heartbeats. */
  partialText: PartialText | undefined;
  /** Estimates the stream under way, in case the worker is lost before it ends. */
  streaming: (() => Usage) | undefined;
  readonly #inherited = (activityInfo().heartbeatDetails as Spent | undefined)?.spent ?? NO_USAGE;
  #counted = this.#inherited;

  get total(): Usage {
    return addUsage(this.#counted, this.streaming?.() ?? NO_USAGE);
  }

  add(usage: Usage): void {
    this.#counted = addUsage(this.#counted, usage);
  }

  /** Whether this attempt has bought tokens, and the budget is gone. A failure that costs nothing may be retried. */
  hasUsedUp({ tokens = Number.POSITIVE_INFINITY, dollars = Number.POSITIVE_INFINITY }: Caps = {}): boolean {
    const used = totalTokens(this.total);
    return used > totalTokens(this.#inherited) && (used >= tokens || (this.total.dollars ?? 0) >= dollars);
  }
}

/** Heartbeats while `work` runs. If it fails, the next attempt or else the workflow learns what was spent. */
export async function withSpendMeter<T>(work: (meter: SpendMeter, beat: () => void) => Promise<T>): Promise<T> {
  const meter = new SpendMeter();
  const details = (): Spent => ({ ...meter.partialText?.nextHeartbeat(), spent: meter.total });
  try {
    return await withHeartbeat((beat) => work(meter, beat), details);
  } catch (error) {
    if (totalTokens(meter.total) === 0) throw error;
    heartbeat(details());
    if (error instanceof CancelledFailure) throw error;
    throw ApplicationFailure.fromError(error, { details: [{ spent: meter.total } satisfies Spent] });
  } finally {
    meter.partialText?.stop();
  }
}
