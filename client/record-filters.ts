import { isRecord } from '../contract/content.ts';
import { readLabels } from '../contract/description.ts';
import { SteadyhandError } from '../contract/errors.ts';
import { checkUser } from '../contract/input.ts';
import { pathSteps } from '../contract/paths.ts';
import type { Checked, RecordFilters, UsageFilter } from '../contract/record.ts';
import { timeOf } from '../contract/record-time.ts';
import type { User } from '../contract/user.ts';
import { checkFilter } from './options.ts';

type Filters = RecordFilters & { usage: UsageFilter };
/** Gives the clean form of a value, or throws what it must be. */
type Check = (value: unknown) => unknown;

const CALL_OUTCOMES = [
  ...['ok', 'repeat', 'error', 'unavailable', 'unknown', 'rejected'],
  ...['denied', 'expired', 'sign_in_required', 'not_run'],
];
const APPROVAL_OUTCOMES = ['pending', 'approved', 'denied', 'expired', 'withdrawn', 'replaced'];
const USAGE_KEYS = ['agent', 'model', 'user', 'tenant', 'day'];
const OPERATORS = ['=', '!=', '<', '<=', '>', '>='];
const MAX_CONDITIONS = 20;
const MAX_SEARCH = 200;

function must(be: string): never {
  throw new RangeError(be);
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

const labels: Check = (value) => {
  const read = readLabels(value);
  if ('problem' in read) throw new SteadyhandError('invalid_argument', `record.conversations(): ${read.problem}`);
  return read.value;
};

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
