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

function sentence(problems: { path: readonly PropertyKey[]; message: string }[]): string {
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
      return result.success ? { value: result.data } : { problem: sentence(result.error.issues) };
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

const dialects = new Map<typeof Ajv | typeof Ajv2020, Ajv | Ajv2020>();

function fromJsonSchema({ $schema, ...json }: JsonSchema): Schema {
  const Dialect = /draft-0[467]/.test(String($schema)) ? Ajv : Ajv2020;
  const options = { strict: false, allErrors: true, useDefaults: true, addUsedSchema: false, logger: false } as const;
  const ajv = dialects.get(Dialect) ?? formats.default(new Dialect(options));
  dialects.set(Dialect, ajv);
  const validate = ajv.compile(json);
  return {
    json,
    async parse(input) {
      const value = structuredClone(input);
      return validate(value) ? { value } : { problem: sentence((validate.errors ?? []).map(ajvProblem)) };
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

function reaches(node: unknown, steps: string[]): boolean {
  const [step, ...rest] = steps;
  if (step === undefined) return true;
  if (!isRecord(node)) return false;
  // What lies behind a reference or in an open record cannot be ruled out.
  if ('$ref' in node || (isRecord(node.additionalProperties) && !isRecord(node.properties))) return true;
  if (isRecord(node.properties) && Object.hasOwn(node.properties, step) && reaches(node.properties[step], rest)) {
    return true;
  }
  return [node.items, node.prefixItems, node.anyOf, node.oneOf, node.allOf]
    .flat()
    .some((inner) => reaches(inner, steps));
}

export const hasPath = (schema: JsonSchema, path: string): boolean =>
  pathSteps(path).length > 0 && reaches(schema, pathSteps(path));
