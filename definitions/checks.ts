import { type Duration, msToNumber, type RetryPolicy } from '@temporalio/common';
import { isRecord } from '../contract/content.ts';
import { SteadyhandError } from '../contract/errors.ts';
import type { Retry } from '../contract/plans.ts';

export type RetryOptions = Omit<RetryPolicy, 'nonRetryableErrorTypes'>;

/** An option that is accepted, but is probably not what was meant. `steadyhand check` reports it too. */
export interface Warning {
  code: 'unitless-duration' | 'several-roles';
  reason: string;
  fix: string;
}

const warned = new Set<string>();

/** Tells the process's operator, once for each text. */
export function warnOnce(text: string): void {
  if (!warned.has(text)) process.emitWarning(text, 'SteadyhandWarning');
  warned.add(text);
}

/** By the tag, which a bound generator function keeps too. */
const isGeneratorFunction = (value: object): boolean => /Generator/.test(Reflect.get(value, Symbol.toStringTag));

/** Checks the options of one definition. Each failure names the definition, the option and the fix. */
export class Checks {
  readonly warnings: Warning[] = [];
  readonly #subject: string;

  constructor(subject: string) {
    this.#subject = subject;
  }

  fail(problem: string, cause?: unknown): never {
    throw new SteadyhandError('invalid_definition', `${this.#subject} ${problem}`, { cause });
  }

  warn(code: Warning['code'], problem: string, fix: string): void {
    const reason = `${this.#subject} ${problem}`;
    this.warnings.push({ code, reason, fix });
    warnOnce(`${reason} ${fix}`);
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
      if (value === undefined) continue;
      if (typeof value !== 'function') this.fail(`has an invalid ${option}. Give a function.`);
      if (isGeneratorFunction(value)) {
        this.fail(`has a generator as ${option}, so its body would never run. Remove the * and return the result.`);
      }
    }
  }

  duration(option: string, value: Duration): number {
    let milliseconds = Number.NaN;
    try {
      milliseconds = msToNumber(typeof value === 'string' ? (value.trim() as Duration) : value);
    } catch {
      // Reported below, with the option's name.
    }
    if (!(Number.isFinite(milliseconds) && milliseconds > 0)) {
      this.fail(`has an invalid ${option}: ${JSON.stringify(value)}. Use a duration such as "30s" or "2 days".`);
    }
    if (typeof value === 'string' && /^[\d.\s]+$/.test(value)) {
      const problem = `has ${option}: ${JSON.stringify(value)}, which means ${milliseconds} milliseconds.`;
      const [ms, s, days] = ['ms', 's', ' days'].map((unit) => `"${milliseconds}${unit}"`);
      this.warn('unitless-duration', problem, `Add the unit, as in ${ms}, ${s} or ${days}.`);
    }
    return milliseconds;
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
