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

export const checkLabels = (given: unknown): Record<string, string> => orThrow(readLabels(given));
