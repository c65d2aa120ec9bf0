import { Ajv, type ErrorObject } from 'ajv';
import { Ajv2020 } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';
import { z } from 'zod';
import { isRecord } from '../contract/content.ts';
import { pathSteps } from '../contract/paths.ts';
import { cut } from '../contract/sizes.ts';
import type { Checks } from './checks.ts';

export interface JsonSchema {
  type?: unknown;
  [keyword: string]: unknown;
}

export type Parsed = { value: unknown } | { problem: string };

/** A zod schema or a JSON Schema, in the two forms that the runtime needs. */
export interface Schema {
  json: JsonSchema;
  parse(input: unknown): Promise<Parsed>;
}

const PROBLEMS_SHOWN = 3;

function describeProblems(problems: { path: readonly PropertyKey[]; message: string }[]): string {
  const shown = problems
    .slice(0, PROBLEMS_SHOWN)
    .map(({ path, message }) => cut([path.map(String).join('.'), message].filter(Boolean).join(': '), 200));
  const more = problems.length - shown.length;
  return shown.join('; ').replace(/\.$/, '') + (more > 0 ? `; and ${more} more` : '');
}

function fromZod(schema: z.ZodType): Schema {
  const { $schema: _dialect, ...json } = z.toJSONSchema(schema, { io: 'input' });
  return {
    json,
    async parse(input) {
      const result = await z.safeParseAsync(schema, input);
      return result.success ? { value: result.data } : { problem: describeProblems(result.error.issues) };
    },
  };
}

function ajvProblem({ instancePath, message = 'is invalid', params }: ErrorObject) {
  const hint: unknown = params.allowedValues ?? params.allowedValue ?? params.additionalProperty;
  return {
    path: instancePath.split('/').slice(1),
    message: hint === undefined ? message : `${message} (${JSON.stringify(hint)})`,
  };
}

/** Patterns from other languages escape characters that a Unicode pattern must not, as in `\_`. */
function regExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern);
  }
}
regExp.code = 'regExp';

const compilers = new Map<string, Ajv | Ajv2020>();

function compile({ $schema, ...json }: JsonSchema, { useDefaults }: { useDefaults: boolean }) {
  const Dialect = /draft-0[467]/.test(String($schema)) ? Ajv : Ajv2020;
  const options = { strict: false, allErrors: true, addUsedSchema: false, logger: false, code: { regExp } } as const;
  const key = `${Dialect.name} ${useDefaults}`;
  const ajv = compilers.get(key) ?? formats.default(new Dialect({ ...options, useDefaults }));
  compilers.set(key, ajv);
  return ajv.compile(json);
}

/** Removes what is at the path from `filled`, if it came from a default and not from `given`. */
function dropDefault(filled: unknown, given: unknown, [escaped, ...rest]: string[]): void {
  if (escaped === undefined || typeof filled !== 'object' || typeof given !== 'object' || !filled || !given) return;
  const step = escaped.replaceAll('~1', '/').replaceAll('~0', '~');
  if (Object.hasOwn(given, step)) dropDefault(Reflect.get(filled, step), Reflect.get(given, step), rest);
  else Reflect.deleteProperty(filled, step);
}

function fromJsonSchema(source: JsonSchema): Schema {
  const { $schema: _dialect, ...json } = source;
  const fill = compile(source, { useDefaults: true });
  let validate: typeof fill | undefined;
  return {
    json,
    async parse(input) {
      const value = structuredClone(input);
      if (fill(value)) return { value };
      // A default need not fit its own schema: Python's `note: str = None` gives a string whose default is null.
      for (const { instancePath } of fill.errors ?? []) dropDefault(value, input, instancePath.split('/').slice(1));
      validate ??= compile(source, { useDefaults: false });
      return validate(value) ? { value } : { problem: describeProblems((validate.errors ?? []).map(ajvProblem)) };
    },
  };
}

/** Compiles a schema whose root the API accepts: an object, and no union. */
export function objectSchema(source: unknown, option: string, checks: Checks): Schema {
  if (!isRecord(source) || ('_def' in source && !('_zod' in source))) {
    return checks.fail(`has no usable ${option}. Give a zod 4 object, such as z.object({}), or a JSON Schema.`);
  }
  let schema: Schema;
  try {
    schema = '_zod' in source ? fromZod(source as unknown as z.ZodType) : fromJsonSchema(source);
  } catch (error) {
    const cause = (error as Error).message;
    return checks.fail(
      `has an ${option} that cannot be sent to the model: ${cause}. Use only what JSON can carry, such as z.iso.datetime() for a date.`,
      error,
    );
  }
  if (schema.json.type !== 'object' || ['anyOf', 'oneOf', 'allOf'].some((keyword) => keyword in schema.json)) {
    checks.fail(
      `has an ${option} whose top level is not a plain object. Put a union or a list under a field: z.object({ request: … }).`,
    );
  }
  return schema;
}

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

/** The path of an object that takes any keys and declares none, such as a `z.record`. */
export function findRecord(node: unknown, path: string[] = []): string[] | undefined {
  if (!isRecord(node)) return undefined;
  const fields = [node.properties, node.$defs].filter(isRecord).flatMap((group) => Object.entries(group));
  const isBare = path.length > 0 && node.properties === undefined && node.additionalProperties !== false;
  const isOpen = isBare || isRecord(node.additionalProperties) || isRecord(node.patternProperties);
  if ([node.type].flat().includes('object') && fields.length === 0 && isOpen) return path;
  return [
    ...fields.map(([name, field]) => findRecord(field, [...path, name])),
    ...[node.items, node.anyOf, node.oneOf, node.allOf].flat().map((inner) => findRecord(inner, path)),
  ].find(Boolean);
}
