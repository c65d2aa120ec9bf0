import { isRecord } from './content.ts';

/** Paths name arguments: `card.number`, or `payments[].id` for every item of a list. */
export const pathSteps = (path: string): string[] => path.replaceAll('[]', '.').split('.').filter(Boolean);

/** Replaces each value at the path. Lists are entered wherever they occur, so `[]` is optional. */
function mapAt(value: unknown, steps: string[], change: (found: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => mapAt(item, steps, change));
  const [step, ...rest] = steps;
  if (step === undefined) return change(value);
  if (!isRecord(value) || !Object.hasOwn(value, step)) return value;
  return { ...value, [step]: mapAt(value[step], rest, change) };
}

export function valuesAt(input: unknown, path: string): unknown[] {
  const values: unknown[] = [];
  mapAt(input, pathSteps(path), (found) => values.push(found));
  return values;
}

/** The value less whatever is at these paths. */
export function without(value: unknown, paths: string[][]): unknown {
  if (paths.some((steps) => steps.length === 0)) return undefined;
  if (Array.isArray(value)) return value.map((item) => without(item, paths));
  if (!isRecord(value)) return value;
  const below = (key: string) => paths.filter(([step]) => step === key).map((steps) => steps.slice(1));
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, without(field, below(key))]));
}

export const MASK = '[secret]';

export function mask(input: unknown, secretPaths: readonly string[] = []): unknown {
  return secretPaths.reduce((masked, path) => mapAt(masked, pathSteps(path), () => MASK), input);
}
