import { type Duration, msToNumber, type RetryPolicy } from '@temporalio/common';
import { isRecord } from '../contract/content.ts';
import { SteadyhandError } from '../contract/errors.ts';
import type { Retry } from '../contract/plans.ts';

export type RetryOptions = Omit<RetryPolicy, 'nonRetryableErrorTypes'>;

/** Checks the options of one definition. Each failure names the definition, the option and the fix. */
export class Checks {
  readonly #subject: string;

  constructor(subject: string) {
    this.#subject = subject;
  }

  fail(problem: string, cause?: unknown): never {
    throw new SteadyhandError('invalid_definition', `${this.#subject} ${problem}`, { cause });
  }

  /** Refuses unknown options, because a misspelt one would silently switch a guard off. */
  keys(options: unknown, known: readonly string[], within?: string): void {
    if (!isRecord(options)) this.fail(`needs an object ${within ? `for ${within}` : 'of options'}.`);
    const unknown = Object.keys(options).find((key) => !known.includes(key));
    if (unknown === undefined) return;
    this.fail(`has the unknown option "${within ? `${within}.` : ''}${unknown}". Use one of: ${known.join(', ')}.`);
  }

  name(name: unknown): void {
    if (typeof name === 'string' && /^[a-zA-Z0-9_-]{1,64}$/.test(name)) return;
    this.fail('has an invalid name. Use 1 to 64 letters, digits, underscores and hyphens.');
  }

  functions(options: Record<string, unknown>): void {
    for (const [option, value] of Object.entries(options)) {
      if (value !== undefined && typeof value !== 'function') this.fail(`has an invalid ${option}. Give a function.`);
    }
  }

  duration(option: string, value: Duration): number {
    let milliseconds = Number.NaN;
    try {
      milliseconds = msToNumber(typeof value === 'string' ? (value.trim() as Duration) : value);
    } catch {
      // Reported below, with the option's name.
    }
    if (Number.isFinite(milliseconds) && milliseconds > 0) return milliseconds;
    return this.fail(`has an invalid ${option}: ${JSON.stringify(value)}. Use a duration such as "30s" or "2 days".`);
  }

  count(option: string, value: number, least = 1): number {
    if (Number.isSafeInteger(value) && value >= least) return value;
    return this.fail(`has an invalid ${option}: ${String(value)}. Use a whole number of ${least} or more.`);
  }

  amount(option: string, value: number): number {
    if (Number.isFinite(value) && value > 0) return value;
    return this.fail(`has an invalid ${option}: ${String(value)}. Use a number above 0.`);
  }

  retry(options: RetryOptions, defaults: Retry): Retry {
    this.keys(options, ['maximumAttempts', 'initialInterval', 'backoffCoefficient', 'maximumInterval'], 'retry');
    const { maximumAttempts = defaults.maximumAttempts, backoffCoefficient } = options;
    const interval = (option: 'initialInterval' | 'maximumInterval') =>
      options[option] === undefined ? defaults[option] : this.duration(`retry.${option}`, options[option]);
    const [initial, maximumInterval] = [interval('initialInterval'), interval('maximumInterval')];
    if (backoffCoefficient !== undefined && !(backoffCoefficient >= 1)) {
      this.fail('has an invalid retry.backoffCoefficient. Use 1 or more.');
    }
    return {
      maximumAttempts: this.count('retry.maximumAttempts', maximumAttempts),
      // Temporal rejects a policy whose first interval, 1 s by default, is above its maximum.
      initialInterval: maximumInterval === undefined ? initial : Math.min(initial ?? 1000, maximumInterval),
      backoffCoefficient,
      maximumInterval,
    };
  }
}
