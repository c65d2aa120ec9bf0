import { isRecord } from '../../contract/content.ts';

const folded = (text: string): string => text.normalize('NFKC').toLowerCase();

const textOf = (value: unknown): string =>
  Array.isArray(value) || isRecord(value) ? Object.values(value).map(textOf).join('\n') : String(value ?? '');

/** The record's rule, for lists that come from Temporal: every word occurs in one of the values, in any case. */
export function mentionsAll(search: string | undefined, ...values: unknown[]): boolean {
  if (!search) return true;
  const text = folded(textOf(values));
  return (folded(search).match(/\S+/g) ?? []).every((word) => text.includes(word));
}
