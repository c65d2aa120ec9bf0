import { isRecord } from '../contract/content.ts';
import { SteadyhandError } from '../contract/errors.ts';

/** Checks the options of one thing. Each failure names the thing, the option and the fix. */
export class Checks {
  readonly #subject: string;

  constructor(subject: string) {
    this.#subject = subject;
  }

  fail(problem: string): never {
    throw new SteadyhandError('invalid_settings', `${this.#subject} ${problem}`);
  }

  /** A misspelt option would silently switch a guard off. */
  keys(options: unknown, known: readonly string[], within = 'its options'): void {
    if (!isRecord(options)) this.fail(`needs an object for ${within}.`);
    const unknown = Object.keys(options).find((key) => !known.includes(key));
    if (unknown !== undefined) this.fail(`has "${unknown}" in ${within}. Use one of: ${known.join(', ')}.`);
  }

  count(option: string, value: number): number {
    if (Number.isSafeInteger(value) && value > 0) return value;
    return this.fail(`has an invalid ${option}: ${String(value)}. Use a whole number of 1 or more.`);
  }
}
