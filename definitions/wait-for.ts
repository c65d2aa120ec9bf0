import type { Duration } from '@temporalio/common';
import { SIZES } from '../contract/sizes.ts';
import { DEFAULT_WAIT_MS, type Instruction } from '../contract/waking.ts';
import { Checks } from './checks.ts';

/** No JSON can hold a symbol, so nothing that a backend returns can pass for one of these. */
const DIRECTIVE = Symbol.for('steadyhand.directive');

/** What `run` returns in the place of a result. */
type Directive =
  { kind: 'waiting'; expiresInMs: number; background: boolean } | { kind: 'instruction'; instruction: Instruction };

export const directiveIn = (returned: unknown): Directive | undefined =>
  typeof returned === 'object' && returned !== null ? Reflect.get(returned, DIRECTIVE) : undefined;

const asResult = (directive: Directive): object => ({
  [DIRECTIVE]: directive,
  // Nested in a result, it would otherwise read as `{}`, and the job as done.
  toJSON: () => 'Not finished. The tool must return waitFor() itself, not within a result.',
});

export const instruct = (instruction: Instruction): object => asResult({ kind: 'instruction', instruction });

export function waitMs(checks: Checks, option: string, given: Duration = DEFAULT_WAIT_MS): number {
  const milliseconds = checks.duration(option, given);
  return milliseconds <= SIZES.longestWaitMs
    ? milliseconds
    : checks.fail(`has an invalid ${option}. Use at most 400 days.`);
}

export interface WaitOptions {
  /**
   * Then a read is told that no answer came, and a write is cancelled, reconciled or unknown. Default: 7 days; at most
   * 400.
   */
  expiresIn?: Duration;
  /** Tell the model that the call goes on, let the turn end, and report the outcome in a later turn. */
  background?: boolean;
}

/** Return this from `run` to wait, with no worker slot, until `client.calls.complete(completionId, …)`. */
export function waitFor(options: WaitOptions = {}): object {
  const checks = new Checks('waitFor()');
  checks.keys(options, ['expiresIn', 'background']);
  const { expiresIn, background = false } = options;
  if (typeof background !== 'boolean') checks.fail('has an invalid background. Use true or false.');
  return asResult({ kind: 'waiting', expiresInMs: waitMs(checks, 'expiresIn', expiresIn), background });
}
