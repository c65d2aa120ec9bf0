import { isRecord } from '../../contract/content.ts';
import { type JsonSchema, joinPath, quotePath } from './json-schema.ts';

/** A mistake in a schema. The message names the argument and the fix. */
export class SchemaError extends Error {}

const TYPES: readonly unknown[] = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null'];
const TYPES_MEANT = [
  [/^(?:dict|map|hashmap|record|struct|json)/, 'object'],
  [/^(?:list|tuple|set|arraylist)|\[\]$/, 'array'],
  [/^(?:str|text|char|date|uuid)/, 'string'],
  [/^(?:float|double|decimal)/, 'number'],
  [/^(?:int|long|bigint)/, 'integer'],
  [/^bool/, 'boolean'],
  [/^(?:none|nil)/, 'null'],
] as const;

/** Keywords whose value is a schema or a list of schemas, with what each adds to an argument's path. */
const NESTED = {
  ...{ items: '[]', prefixItems: '[]', contains: '[]', unevaluatedItems: '[]' },
  ...{ additionalProperties: '.*', unevaluatedProperties: '.*', propertyNames: '' },
  ...{ anyOf: '', oneOf: '', allOf: '', not: '', if: '', else: '' },
};
const NESTED_BY_NAME = ['properties', '$defs', 'definitions', 'patternProperties', 'dependentSchemas', 'dependencies'];

function checkType({ type }: JsonSchema, path: string): void {
  for (const one of type === undefined ? [] : [type].flat()) {
    if (TYPES.includes(one)) continue;
    const typed = String(one).trim().toLowerCase();
    const meant = TYPES.includes(typed) ? typed : TYPES_MEANT.find(([spelling]) => spelling.test(typed))?.[1];
    const fix = meant ? `Write "${meant}"` : `Use one of: ${TYPES.join(', ')}`;
    throw new SchemaError(`${quotePath(path)} has the type ${JSON.stringify(one)}, which JSON Schema lacks. ${fix}`);
  }
}

/** Rewrites the keywords of one schema that drafts 3 to 7 spell differently. */
function upgradeKeywords(source: JsonSchema): JsonSchema {
  const node = { ...source };
  const rename = (from: string, to: string) => {
    if (from in node) node[to] = node[from];
    delete node[from];
  };
  if (Array.isArray(node.items)) {
    rename('items', 'prefixItems');
    rename('additionalItems', 'items');
    if ((node.prefixItems as unknown[]).length === 0) delete node.prefixItems;
  }
  for (const [flag, bound] of Object.entries({ exclusiveMinimum: 'minimum', exclusiveMaximum: 'maximum' })) {
    if (typeof node[flag] !== 'boolean') continue;
    delete node[flag];
    if (source[flag]) rename(bound, flag);
  }
  if (typeof node.id === 'string') rename('id', '$id');
  if (typeof node.$id === 'string' && node.$id.startsWith('#')) {
    // Generators also write the schema's own pointer here, which a reference finds without it.
    if (/^#[a-z_][\w.-]*$/i.test(node.$id)) node.$anchor = node.$id.slice(1);
    delete node.$id;
  }
  if (typeof node.required === 'boolean') delete node.required;
  const flagged = Object.entries(isRecord(node.properties) ? node.properties : {}).flatMap(([name, field]) =>
    isRecord(field) && field.required === true ? [name] : [],
  );
  if (flagged.length > 0) node.required = [...new Set([node.required ?? [], flagged].flat())];
  return node;
}

/** A pointer that leads through a tuple follows it to its new keywords. */
function upgradeReference(reference: string, root: JsonSchema): string {
  let node: unknown = root;
  const steps = reference.split('/').map((step, index) => {
    if (index === 0) return step;
    const isTuple = isRecord(node) && Array.isArray(node.items);
    node = (node as JsonSchema | undefined)?.[decodeURIComponent(step).replaceAll('~1', '/').replaceAll('~0', '~')];
    if (isTuple && step === 'items') return 'prefixItems';
    return isTuple && step === 'additionalItems' ? 'items' : step;
  });
  return steps.join('/');
}

/** Copies a schema with `change` applied to it and to every schema within it, outermost first. */
export function mapSchemas(root: JsonSchema, change: (node: JsonSchema, path: string) => JsonSchema): JsonSchema {
  function visit(source: unknown, path: string): unknown {
    if (Array.isArray(source)) return source.map((one) => visit(one, path));
    if (!isRecord(source)) return source;
    const node = { ...change(source, path) };
    for (const [keyword, suffix] of [...Object.entries(NESTED), ['then', ''] as const]) {
      if (keyword in node) node[keyword] = visit(node[keyword], `${path}${suffix}`);
    }
    for (const keyword of NESTED_BY_NAME) {
      const group = node[keyword];
      if (!isRecord(group)) continue;
      const within = keyword === 'properties' ? path : joinPath(path, keyword);
      const entries = Object.entries(group).map(([name, one]) => [name, visit(one, joinPath(within, name))]);
      node[keyword] = Object.fromEntries(entries);
    }
    return node;
  }
  return visit(root, '') as JsonSchema;
}

/** The same schema in draft 2020-12, the only one that the API reads. One that is in that draft stays as it is. */
export function toDraft2020({ $schema: _dialect, ...root }: JsonSchema): JsonSchema {
  return mapSchemas(root, (source, path) => {
    checkType(source, path);
    const node = upgradeKeywords(source);
    return typeof node.$ref === 'string' ? { ...node, $ref: upgradeReference(node.$ref, root) } : node;
  });
}
