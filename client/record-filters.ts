import { isRecord } from '../contract/content.ts';
import { SteadyhandError } from '../contract/errors.ts';
import { checkUser } from '../contract/input.ts';
import { pathSteps } from '../contract/paths.ts';
import type { Checked, RecordFilters, UsageFilter } from '../contract/record.ts';
import type { User } from '../contract/user.ts';
import { checkFilter } from './options.ts';

type Filters = RecordFilters & { usage: UsageFilter };
/** Gives the clean form of a value, or throws what it must be. */
type Check = (value: unknown) => unknown;

export const CALL_OUTCOMES = [
  ...['ok', 'repeat', 'error', 'unavailable', 'unknown', 'rejected'],
  ...['denied', 'expired', 'sign_in_required', 'not_run'],
];
export const APPROVAL_OUTCOMES = ['pending', 'approved', 'denied', 'expired', 'withdrawn', 'replaced'];
export const USAGE_KEYS = ['agent', 'model', 'user', 'tenant', 'day'];
const OPERATORS = ['=', '!=', '<', '<=', '>', '>='];
const MAX_CONDITIONS = 20;
const MAX_SEARCH = 200;

function must(be: string): never {
  throw new RangeError(be);
}

const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?)?$/;

/** Epoch milliseconds, or NaN. Text without a zone is in UTC, as the record's days are. */
export function timeOf(value: unknown): number {
  if (typeof value === 'number' || value instanceof Date) return new Date(value).getTime();
  const [, day, time = '00:00', zone = 'Z'] = ISO_TIME.exec(String(value).trim().toUpperCase()) ?? [];
  // `Date` takes 30 February for a day in March.
  return day && new Date(day).toJSON()?.startsWith(day) ? Date.parse(`${day}T${time}${zone}`) : Number.NaN;
}

const time: Check = (value) =>
  Number.isNaN(timeOf(value)) ? must('a Date, epoch milliseconds or text such as "2026-03-01"') : timeOf(value);

const text: Check = (value) => (typeof value === 'string' && value.trim() !== '' ? value.trim() : must('some text'));

const oneOf =
  (values: string[]): Check =>
  (value) =>
    values.find((one) => one === String(value).trim().toLowerCase()) ?? must(`one of ${values.join(', ')}`);

const person: Check = (value) =>
  isRecord(value) ? checkUser(value as unknown as User) : must('an object: { id, tenant }');

const isCondition = (one: unknown): boolean =>
  isRecord(one) &&
  typeof one.path === 'string' &&
  pathSteps(one.path).length > 0 &&
  OPERATORS.includes(one.is as string) &&
  (typeof one.value === 'string' || typeof one.value === 'boolean' || Number.isFinite(one.value));

const where: Check = (value) =>
  Array.isArray(value) && value.length <= MAX_CONDITIONS && value.every(isCondition)
    ? value
    : must(`a list of up to ${MAX_CONDITIONS} conditions such as { path: 'amount', is: '>', value: 500 }`);

const labels: Check = (value) =>
  isRecord(value) && Object.keys(value).length <= 100 && Object.values(value).every((one) => typeof one === 'string')
    ? Object.fromEntries(Object.entries(value).map(([name, one]) => [name.trim(), String(one).trim()]))
    : must('an object of up to 100 strings');

const search: Check = (value) =>
  typeof value === 'string' && value.length <= MAX_SEARCH ? value : must(`text of up to ${MAX_SEARCH} characters`);

const flag: Check = (value) => (typeof value === 'boolean' ? value : must('true or false'));

/** `checkFilter` has already checked these. */
const checked: Check = (value) => value;

const WHOSE = { user: checked, tenant: checked, agent: checked, from: time, to: time };
const COMMON = { ...WHOSE, conversation: text };

const CHECKS: { [Name in keyof Filters]: Record<keyof Filters[Name], Check> } = {
  conversations: { ...WHOSE, id: text, parent: text, labels, status: oneOf(['open', 'closed']) },
  calls: { ...COMMON, tool: text, outcome: oneOf(CALL_OUTCOMES), where },
  approvals: { ...COMMON, approver: checked, decidedBy: person, outcome: oneOf(APPROVAL_OUTCOMES), tool: text, search },
  decisions: { ...COMMON, decidedBy: person },
  unknownWrites: { ...COMMON, settled: flag },
  refusals: COMMON,
  messages: COMMON,
  usage: { ...COMMON, by: oneOf(USAGE_KEYS) },
};

export function checkRecordFilter<Name extends keyof Filters>(
  name: Name,
  given: Filters[Name],
): Checked<Filters[Name]> {
  const [call, checks] = [`record.${name}()`, CHECKS[name] as Record<string, Check>];
  const filter: Record<string, unknown> = checkFilter(call, given as object, Object.keys(checks) as never[]) as never;
  for (const [key, check] of Object.entries(checks)) {
    try {
      if (filter[key] !== undefined || key === 'by') filter[key] = check(filter[key]);
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      throw new SteadyhandError('invalid_argument', `${call}: ${key} must be ${error.message}.`);
    }
  }
  return filter as Checked<Filters[Name]>;
}
