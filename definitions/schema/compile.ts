import { Ajv } from 'ajv';
import { Ajv2020, type ErrorObject, type Options } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';
import { z } from 'zod';
import { isRecord } from '../../contract/content.ts';
import { cut } from '../../contract/sizes.ts';
import type { Checks } from '../checks.ts';
import { SchemaError, toDraft2020 } from './draft-2020.ts';
import { type JsonSchema, pointerSteps, quotePath, regExp } from './json-schema.ts';

export type Parsed = { value: unknown } | { problem: string };

/** A zod schema or a JSON Schema, in the two forms that the runtime needs. */
export interface Schema {
  /** A `foreign` schema describes another program's tool, which applies its own defaults and formats. */
  origin: 'zod' | 'json' | 'foreign';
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
    origin: 'zod',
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
    path: pointerSteps(instancePath),
    message: hint === undefined ? message : `${message} (${JSON.stringify(hint)})`,
  };
}

const DRAFT_07 = 'http://json-schema.org/draft-07/schema';

const compilers = new Map<string, Ajv2020>();

function compile(json: JsonSchema, mode: Pick<Options, 'useDefaults' | 'validateFormats'>) {
  const options = { strict: false, allErrors: true, addUsedSchema: false, logger: false, code: { regExp } } as const;
  const key = JSON.stringify(mode);
  const ajv = compilers.get(key) ?? (formats.default(new Ajv2020({ ...options, ...mode })) as Ajv2020);
  compilers.set(key, ajv);
  // A tool that takes a schema as an argument may refer to the older draft's definition of one.
  if (JSON.stringify(json).includes(DRAFT_07) && !ajv.schemas[DRAFT_07])
    ajv.addMetaSchema(new Ajv().getSchema(DRAFT_07)?.schema as JsonSchema, undefined, false);
  const [mistake] = ajv.validateSchema(json) ? [] : (ajv.errors ?? []);
  if (mistake) {
    const place = pointerSteps(mistake.instancePath).filter(
      (step, index, all) => step !== 'properties' || index === all.length - 1,
    );
    throw new SchemaError(`${quotePath(place.join('.'))} ${mistake.message}. Write it as JSON Schema 2020-12 has it`);
  }
  // Ajv resolves a reference to "#" only through an id when it does not keep the schema.
  return ajv.compile({ $id: 'steadyhand:input', ...json });
}

/** Checks a value without changing it, and takes `format` as a hint. Gives what is wrong, if anything. */
export function validatorFor(json: JsonSchema): (input: unknown) => string | undefined {
  const validate = compile(json, { validateFormats: false });
  return (input) => (validate(input) ? undefined : describeProblems((validate.errors ?? []).map(ajvProblem)));
}

/** Removes what is at the path from `filled`, if it came from a default and not from `given`. */
function dropDefault(filled: unknown, given: unknown, [step, ...rest]: string[]): void {
  if (step === undefined || typeof filled !== 'object' || typeof given !== 'object' || !filled || !given) return;
  if (Object.hasOwn(given, step)) dropDefault(Reflect.get(filled, step), Reflect.get(given, step), rest);
  else Reflect.deleteProperty(filled, step);
}

/** A copy of the input with the schema's defaults filled in, and whether that copy is known to be valid. */
export function defaultsFor(json: JsonSchema): (input: unknown) => { value: unknown; valid: boolean } {
  const fill = compile(json, { useDefaults: true });
  return (input) => {
    const value = structuredClone(input);
    if (fill(value)) return { value, valid: true };
    // A default need not fit its own schema: Python's `note: str = None` gives a string whose default is null.
    for (const { instancePath } of fill.errors ?? []) dropDefault(value, input, pointerSteps(instancePath));
    return { value, valid: false };
  };
}

function fromJsonSchema(json: JsonSchema): Schema {
  const withDefaults = defaultsFor(json);
  let validate: ReturnType<typeof compile> | undefined;
  return {
    origin: 'json',
    json,
    async parse(input) {
      const { value, valid } = withDefaults(input);
      if (valid) return { value };
      validate ??= compile(json, {});
      return validate(value) ? { value } : { problem: describeProblems((validate.errors ?? []).map(ajvProblem)) };
    },
  };
}

/** A server may treat a default that is sent differently from an argument that is absent, so nothing is filled in. */
function fromForeignSchema(json: JsonSchema): Schema {
  const problemWith = validatorFor(json);
  return {
    origin: 'foreign',
    json,
    async parse(input) {
      const problem = problemWith(input);
      return problem === undefined ? { value: structuredClone(input) } : { problem };
    },
  };
}

export function valueSchema(source: unknown, option: string, checks: Checks, { foreign = false } = {}): Schema {
  if (!isRecord(source) || ('_def' in source && !('_zod' in source))) {
    return checks.fail(`has no usable ${option}. Give a zod 4 object, such as z.object({}), or a JSON Schema.`);
  }
  const isZod = !foreign && '_zod' in source;
  let schema: Schema;
  try {
    if (isZod) schema = fromZod(source as unknown as z.ZodType);
    else schema = (foreign ? fromForeignSchema : fromJsonSchema)(toDraft2020(source));
  } catch (error) {
    const advice = isZod ? 'Use only what JSON can carry, such as z.iso.datetime() for a date' : 'Correct the schema';
    const fix = error instanceof SchemaError ? '' : ` ${advice}.`;
    return checks.fail(`has an ${option} that cannot be sent to the model: ${(error as Error).message}.${fix}`, error);
  }
  return schema;
}

/** Compiles a schema whose root the API accepts: an object, and no union. */
export function objectSchema(
  source: unknown,
  option: string,
  checks: Checks,
  mode: { foreign?: boolean } = {},
): Schema {
  const schema = valueSchema(source, option, checks, mode);
  if (schema.json.type !== 'object' || ['anyOf', 'oneOf', 'allOf'].some((keyword) => keyword in schema.json)) {
    checks.fail(
      `has an ${option} whose top level is not a plain object. Put a union or a list under a field: z.object({ request: … }).`,
    );
  }
  return schema;
}
