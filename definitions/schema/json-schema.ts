import { isRecord } from '../../contract/content.ts';
import { pathSteps } from '../../contract/paths.ts';

export interface JsonSchema {
  type?: unknown;
  [keyword: string]: unknown;
}

/** The keys of a JSON Pointer such as `/properties/a~1b`. */
export const pointerSteps = (pointer: string): string[] =>
  pointer
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));

/** What a `$ref` points to within its own document. */
export function resolveReference(reference: string, root: JsonSchema): unknown {
  const definitions = [root.$defs, root.definitions].filter(isRecord).flatMap(Object.values).filter(isRecord);
  const named = [root, ...definitions].find(({ $id, $anchor }) => reference === $id || reference === `#${$anchor}`);
  if (named || !/^#(?:\/|$)/.test(reference)) return named;
  return pointerSteps(decodeURIComponent(reference)).reduce<unknown>(
    (node, step) => (node as JsonSchema | undefined)?.[step],
    root,
  );
}

/** Names an argument in an error message. */
export const quotePath = (path: string): string => (path === '' ? 'its top level' : JSON.stringify(path));

export const joinPath = (path: string, name: string): string => (path === '' ? name : `${path}.${name}`);

function hasSteps(node: unknown, steps: string[]): boolean {
  const [step, ...rest] = steps;
  if (step === undefined) return true;
  if (!isRecord(node)) return false;
  // What lies behind a reference or in an open record cannot be ruled out.
  if ('$ref' in node || (isRecord(node.additionalProperties) && !isRecord(node.properties))) return true;
  if (isRecord(node.properties) && Object.hasOwn(node.properties, step) && hasSteps(node.properties[step], rest)) {
    return true;
  }
  return [node.items, node.prefixItems, node.anyOf, node.oneOf, node.allOf]
    .flat()
    .some((inner) => hasSteps(inner, steps));
}

export const hasPath = (schema: JsonSchema, path: string): boolean =>
  pathSteps(path).length > 0 && hasSteps(schema, pathSteps(path));

/** Patterns from other languages escape characters that a Unicode pattern must not, as in `\_`. */
export function regExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern);
  }
}
// Ajv asks for this of any function that compiles its patterns.
regExp.code = 'regExp';
