import { type Command, InvalidArgumentError } from 'commander';
import type { RecordFilter, ValueCondition } from '../contract/record.ts';
import { timeOf } from '../contract/record-time.ts';
import { word } from './options.ts';

export interface RecordOptions {
  user?: string;
  tenant?: string;
  agent?: string;
  from?: number;
  to?: number;
}

export function time(value: string): number {
  if (!Number.isNaN(timeOf(value))) return timeOf(value);
  throw new InvalidArgumentError('Give a day such as 2026-03-01, or a time such as 2026-03-01T09:00+01:00.');
}

export const addRecordFilters = (command: Command): Command =>
  command
    .option('--user <id>', "only this user's; add --tenant if they have one", word)
    .option('--tenant <tenant>', "only this tenant's", word)
    .option('--agent <name>', "only this agent's", word)
    .option('--from <time>', 'from this day or time on; in UTC unless it has a zone', time)
    .option('--to <time>', 'up to this day or time, and not including it', time);

export function recordFilter({ user, tenant, agent, from, to }: RecordOptions): Omit<RecordFilter, 'conversation'> {
  return { ...(user && { user: { id: user, tenant } }), ...(tenant && { tenant }), agent, from, to };
}

function typedValue(typed: string): ValueCondition['value'] {
  const [, , quoted] = /^(["'])(.*)\1$/s.exec(typed) ?? [];
  // Digits that a number would change, as in 007 or a long account number, are an id.
  const isNumber = /^-?(0|[1-9]\d{0,14})(\.\d+)?$/.test(typed);
  return quoted ?? (isNumber ? Number(typed) : typed);
}

export function condition(typed: string, earlier: ValueCondition[] = []): ValueCondition[] {
  const [, path = '', is, value = ''] = /^([^<>=!]+)(==?|!=|<=?|>=?)(?![<>=])(.+)$/s.exec(typed.trim()) ?? [];
  if (!is || path.trim() === '')
    throw new InvalidArgumentError('Give an argument, one of = != < <= > >=, and a value.');
  const one = { path: path.trim(), is: is.replace('==', '=') as ValueCondition['is'], value: typedValue(value.trim()) };
  if (typeof one.value === 'string' && /^[<>]/.test(is) && /^\p{Sc}|^-?\d[\d.]*[, ]\d+(\.\d+)?$/u.test(value.trim()))
    throw new InvalidArgumentError('Write a number with digits and a point only, such as 1500.50.');
  return [...earlier, one];
}

export function label(typed: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, value] = /^([^=]+)=(.+)$/s.exec(typed) ?? [];
  if (!name || !value) throw new InvalidArgumentError('Give a name and a value, such as channel=web.');
  return { ...earlier, [name]: value };
}
