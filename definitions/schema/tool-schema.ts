import { isRecord } from '../../contract/content.ts';
import type { Checks } from '../checks.ts';
import { objectSchema, type Schema } from './compile.ts';
import type { JsonSchema } from './json-schema.ts';
import { checkStrictLimits, strictSchema } from './strict.ts';

export interface ToolSchema {
  schema: Schema;
  /** The schema as the model reads it. */
  offeredSchema: JsonSchema;
}

/** The API holds only the top level's names to this. */
const ARGUMENT_NAME = /^[a-zA-Z0-9_.-]{1,64}$/;

/** Compiles a tool's input schema, and refuses one for which the API would refuse every request. */
export function toolSchema(source: unknown, mode: { strict?: boolean; foreign?: boolean }, checks: Checks): ToolSchema {
  const schema = objectSchema(source, 'inputSchema', checks, mode);
  const { properties } = schema.json;
  const badName = Object.keys(isRecord(properties) ? properties : {}).find((name) => !ARGUMENT_NAME.test(name));
  if (badName !== undefined) {
    const fix = mode.foreign ? 'Set it with bind' : 'Rename it';
    checks.fail(
      `has the argument ${JSON.stringify(badName)}, and the API allows only 1 to 64 letters, digits, underscores, dots and hyphens in a name. ${fix}.`,
    );
  }
  if (!mode.strict) return { schema, offeredSchema: schema.json };
  const offeredSchema = strictSchema(schema, checks);
  checkStrictLimits([offeredSchema], undefined, checks);
  return { schema, offeredSchema };
}
