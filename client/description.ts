import { type Description, type DescriptionChange, readChange, readLabels } from '../contract/description.ts';
import { SteadyhandError } from '../contract/errors.ts';

function orThrow<T>(read: { value: T } | { problem: string }): T {
  if ('problem' in read) throw new SteadyhandError('invalid_argument', read.problem);
  return read.value;
}

export const checkChange = (given: DescriptionChange): DescriptionChange => orThrow(readChange(given));

/** A conversation without either has no description at all, and so no memo. */
export const described = (description: Description): Description | undefined =>
  description.title || description.labels ? description : undefined;

/** Reads `name=value` pairs, as a command line or a query string has them. */
export function labelsOf(pairs: readonly string[]): Record<string, string> {
  const split = pairs.map((pair) => /^([^=:]*)[=:](.*)$/s.exec(pair)?.slice(1));
  if (split.includes(undefined)) throw new SteadyhandError('invalid_argument', 'Write a label as name=value.');
  const labels = Object.fromEntries(split as string[][]);
  if (Object.keys(labels).length === new Set(pairs).size) return checkLabels(labels);
  throw new SteadyhandError('invalid_argument', 'A label has one value. Give each name once.');
}

export const checkLabels = (given: unknown): Record<string, string> => orThrow(readLabels(given));
