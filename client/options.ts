import { type Duration, msToNumber } from '@temporalio/common';
import { isRecord } from '../contract/content.ts';
import { SteadyhandError } from '../contract/errors.ts';
import { checkId, checkUser } from '../contract/input.ts';
import { cut } from '../contract/sizes.ts';
import type { Approver, User } from '../contract/user.ts';
import { warn } from './warn.ts';

const invalid = (message: string) => new SteadyhandError('invalid_argument', message);

/** A misspelt option would be ignored, and a misspelt filter would list everybody's. */
export function checkOptions(call: string, options: unknown, known: readonly string[]): void {
  if (!isRecord(options)) throw invalid(`${call} needs an object of options: ${known.join(', ')}.`);
  const stray = Object.keys(options).find((key) => !known.includes(key));
  if (stray !== undefined) {
    throw invalid(`${call} has no option ${JSON.stringify(cut(stray, 60))}. Use: ${known.join(', ')}.`);
  }
  if (options.signal != null && !(options.signal instanceof AbortSignal)) {
    throw invalid(`${call}: signal must be an AbortSignal.`);
  }
}

interface Filter {
  user?: Approver;
  approver?: Approver;
  staff?: Approver;
  tenant?: string | null;
  role?: string;
  agent?: string;
}

const warned = new Set<string>();

/** Returns the filter with its ids trimmed, as they were when they were stored. */
export function checkFilter<F extends Filter>(call: string, filter: F, known: readonly (keyof F & string)[]): F {
  checkOptions(call, filter, known);
  for (const key of ['user', 'approver', 'staff', 'tenant'] as const) {
    const message = `${call} was given ${key}: undefined, so it is not filtered by ${key}. If that is meant, leave the key out.`;
    if (!(key in filter) || filter[key] !== undefined || warned.has(message)) continue;
    warned.add(message);
    warn(message);
  }
  const clean: Filter = { ...filter };
  for (const key of ['user', 'approver', 'staff'] as const) {
    const person = filter[key];
    if (person !== undefined && !isRecord(person)) throw invalid(`${call}: ${key} must be an object: { id, tenant }.`);
    if (person !== undefined) clean[key] = checkUser(filter[key] as User);
  }
  for (const key of ['tenant', 'role', 'agent'] as const) {
    if (filter[key] != null) clean[key] = checkId(key, filter[key]);
  }
  return clean as F;
}

export function checkDuration(what: string, given: Duration): number {
  try {
    return msToNumber(typeof given === 'string' ? (given.trim() as Duration) : given);
  } catch {
    throw invalid(`${what} must be a duration such as "30s" or "2 days".`);
  }
}

/** An id to look up. One that names nothing is not an error here. */
export function givenId(what: string, id: unknown): string {
  return typeof id === 'string' ? id.trim() : checkId(what, id);
}
