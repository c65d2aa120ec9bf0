import { transformJSONSchema } from '@anthropic-ai/sdk/lib/transform-json-schema';
import { isRecord } from '../../contract/content.ts';
import type { Checks } from '../checks.ts';
import type { Schema } from './compile.ts';
import { type JsonSchema, joinPath, quotePath, resolveReference } from './json-schema.ts';

const COMBINATORS = ['anyOf', 'oneOf', 'allOf'];

/** What the API allows in all the strict schemas of one request. */
const LIMITS = { 'strict tools': 20, 'optional arguments': 24, 'arguments that are unions': 16 };

const fieldsOf = ({ properties }: JsonSchema) => Object.entries(isRecord(properties) ? properties : {});
const isLiteral = (value: unknown) => value === null || typeof value !== 'object';

/** An object that names no fields and is meant to take any. The API would close it, and allow only `{}`. */
function isFreeFormMap(node: JsonSchema, path: string, { origin }: Schema): boolean {
  if (![node.type].flat().includes('object') || fieldsOf(node).length > 0) return false;
  if (isRecord(node.additionalProperties) || isRecord(node.patternProperties)) return true;
  // zod writes z.object({}) in the same way, and there it does mean "no fields".
  if (path === '' || (origin === 'zod' && node.properties !== undefined)) return false;
  return node.additionalProperties !== false && !COMBINATORS.some((keyword) => keyword in node);
}

function problemWith(node: JsonSchema, path: string, schema: Schema): string | undefined {
  const combinator = COMBINATORS.find((keyword) => keyword in node);
  if (isFreeFormMap(node, path, schema)) {
    return 'names no fields, so it would always be empty. Name them, or use a list of { key, value }';
  }
  if (combinator && ['properties', 'items'].some((keyword) => keyword in node) && node.type !== undefined) {
    return `has ${combinator} beside its own fields. Write each alternative out in full`;
  }
  const parts = [node.allOf].flat().filter(isRecord);
  if (parts.length > 1 && parts.some((part) => ['$ref', ...COMBINATORS].some((keyword) => keyword in part))) {
    return 'has an allOf of references or unions. Merge the parts into one object';
  }
  const choices = 'const' in node ? [node.const] : node.enum;
  const hasChoices = Array.isArray(choices) && choices.length > 0 && choices.every(isLiteral);
  if (combinator || hasChoices || node.type !== undefined) return undefined;
  return 'has no type. Give it one, such as "string"';
}

/** The schema in the subset that the API can enforce. The rest is still validated before the tool runs. */
export function strictSchema(schema: Schema, checks: Checks): JsonSchema {
  const root = schema.json;
  const fail = (path: string, problem: string) =>
    checks.fail(`has a schema that the API cannot enforce: ${quotePath(path)} ${problem}.`);
  // The SDK's transform knows only `$defs`, so whatever is referred to goes there, and nothing else does.
  const definitions = new Map<string, JsonSchema>();
  const names = new Map<unknown, string>();
  const ancestors = new Set<unknown>();

  function define(reference: string, path: string): string {
    const target = resolveReference(reference, root);
    if (target === undefined) fail(path, `refers to ${JSON.stringify(reference)}. Refer to an entry of $defs`);
    if (ancestors.has(target)) fail(path, 'contains itself. Write out a fixed number of levels, or use a flat list');
    const known = names.get(target);
    if (known !== undefined) return known;
    const base = reference.replace(/.*[/#]/, '').replace(/[^\w.-]/g, '_') || 'part';
    let name = base;
    for (let copy = 2; definitions.has(name); copy++) name = `${base}_${copy}`;
    names.set(target, name);
    definitions.set(name, {}).set(name, convert(target, path));
    return name;
  }

  function convert(source: unknown, path: string): JsonSchema {
    const { $defs: _defs, definitions: _definitions, ...node } = isRecord(source) ? source : ({} as JsonSchema);
    const problem = typeof node.$ref === 'string' ? undefined : problemWith(node, path, schema);
    if (problem) fail(path, problem);
    ancestors.add(source);
    if (typeof node.$ref === 'string') node.$ref = `#/$defs/${define(node.$ref, path)}`;
    // The API would enforce the format, which for another's schema is only a hint.
    if (schema.origin === 'foreign' && typeof node.format === 'string') {
      node.description = [node.description, `{format: ${JSON.stringify(node.format)}}`].filter(Boolean).join('\n\n');
      delete node.format;
    }
    if (isRecord(node.properties)) {
      const fields = fieldsOf(node).map(([name, field]) => [name, convert(field, joinPath(path, name))]);
      node.properties = Object.fromEntries(fields);
    }
    // The API has no tuples. It would hold every position to `items`, which is for those after the tuple.
    if ('prefixItems' in node) delete node.items;
    else if ('items' in node) node.items = convert(node.items, path);
    for (const keyword of COMBINATORS) {
      const parts = node[keyword];
      if (Array.isArray(parts)) node[keyword] = parts.map((part) => convert(part, path));
    }
    ancestors.delete(source);
    return node;
  }

  const converted = convert(root, '');
  return transformJSONSchema({ ...converted, ...(definitions.size > 0 && { $defs: Object.fromEntries(definitions) }) });
}

function countArguments(node: unknown, counts: { optional: number; unions: number }): void {
  if (!isRecord(node)) return;
  for (const [name, field] of fieldsOf(node)) {
    if (![node.required].flat().includes(name)) counts.optional++;
    if (isRecord(field) && ('anyOf' in field || Array.isArray(field.type))) counts.unions++;
  }
  const byName = [node.properties, node.$defs].filter(isRecord).flatMap(Object.values);
  for (const inner of [...byName, ...[node.items, node.anyOf, node.allOf].flat()]) countArguments(inner, counts);
}

/** Refuses strict schemas that together are more than one request may hold. */
export function checkStrictLimits(tools: JsonSchema[], output: JsonSchema | undefined, checks: Checks): void {
  const counts = { optional: 0, unions: 0 };
  for (const schema of [...tools, output]) countArguments(schema, counts);
  const found = [tools.length, counts.optional, counts.unions];
  for (const [index, [what, limit]] of Object.entries(LIMITS).entries()) {
    if ((found[index] ?? 0) <= limit) continue;
    checks.fail(
      `has ${found[index]} ${what} in the schemas that the API enforces, and it allows ${limit}. Remove strict from some tools, or simplify them or the output.`,
    );
  }
}
