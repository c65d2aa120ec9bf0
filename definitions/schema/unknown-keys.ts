import { isDeepStrictEqual } from 'node:util';
import { isRecord } from '../../contract/content.ts';
import { type JsonSchema, joinPath, regExp, resolveReference } from './json-schema.ts';

export interface UnknownKey {
  path: string;
  /** The keys that the schema declares in that place. */
  known: string[];
}

/** One place in an edit: as the person gave it, as it parsed, and as it was before. */
interface Versions {
  given: unknown;
  parsed: unknown;
  before: unknown;
}

const propertiesOf = ({ properties }: JsonSchema) => (isRecord(properties) ? properties : {});
const own = (value: unknown, key: string): unknown =>
  typeof value === 'object' && value !== null && Object.hasOwn(value, key) ? Reflect.get(value, key) : undefined;
const plainSpelling = (key: string) => key.toLowerCase().replace(/[\s_.-]/g, '');

/** Whether a union's branch could be the one for this value, by its type, required keys and tags. */
function couldMatch(branch: JsonSchema, value: unknown): boolean {
  const type = Array.isArray(value) ? 'array' : 'object';
  if (branch.type !== undefined && ![branch.type].flat().includes(type)) return false;
  if (Array.isArray(branch.required) && branch.required.some((key) => own(value, key) === undefined)) return false;
  return Object.entries(propertiesOf(branch)).every(([key, field]) => {
    const choices = isRecord(field) && ('const' in field ? [field.const] : field.enum);
    const given = own(value, key);
    return !Array.isArray(choices) || given === undefined || choices.some((one) => isDeepStrictEqual(one, given));
  });
}

/** The schemas that apply to a value, through references and unions. It is ambiguous if several branches could. */
function schemasFor(nodes: unknown[], value: unknown, root: JsonSchema) {
  const target = (node: JsonSchema) => (typeof node.$ref === 'string' ? resolveReference(node.$ref, root) : undefined);
  const schemas = new Set(nodes.filter(isRecord));
  let ambiguous = false;
  for (const node of schemas) {
    const branches = [node.anyOf, node.oneOf].flat().filter(isRecord);
    const matching = branches.filter((one) =>
      [one, target(one)].filter(isRecord).every((schema) => couldMatch(schema, value)),
    );
    ambiguous ||= matching.length > 1;
    const dependent = [node.dependentSchemas, node.dependencies].filter(isRecord).flatMap(Object.values);
    const parts = [target(node), node.allOf, node.then, node.else, dependent, matching.length ? matching : branches];
    for (const part of parts.flat().filter(isRecord)) schemas.add(part);
  }
  return { schemas: [...schemas], ambiguous };
}

/** The schemas for a key that no `properties` declares. */
function schemasForOther({ patternProperties, additionalProperties, unevaluatedProperties }: JsonSchema, key: string) {
  const patterns = Object.entries(isRecord(patternProperties) ? patternProperties : {});
  const matching = patterns.filter(([pattern]) => regExp(pattern, 'u').test(key)).map(([, schema]) => schema);
  return (matching.length > 0 ? matching : [additionalProperties ?? unevaluatedProperties]).filter(Boolean);
}

/**
 * The first key of an edit that the tool would not read: one that the schema does not declare, or that parsing drops.
 * A key that the person left as it was is never unknown, because the model or a transform put it there.
 */
export function findUnknownKey(root: JsonSchema, edit: Versions): UnknownKey | undefined {
  function visit(nodes: unknown[], { given, parsed, before }: Versions, path: string): UnknownKey | undefined {
    if (typeof given !== 'object' || given === null || isDeepStrictEqual(given, before)) return undefined;
    const { schemas, ambiguous } = schemasFor(nodes, given, root);
    const known = [...new Set(schemas.flatMap((schema) => Object.keys(propertiesOf(schema))))];

    function schemasAt(key: string): unknown[] | undefined {
      if (Array.isArray(given)) return schemas.map(({ prefixItems, items }) => own(prefixItems, key) ?? items);
      const wasDropped = isRecord(parsed) && !Object.hasOwn(parsed, key);
      if (known.includes(key)) {
        return ambiguous && wasDropped ? undefined : schemas.map((schema) => own(propertiesOf(schema), key));
      }
      const others = schemas.flatMap((schema) => schemasForOther(schema, key));
      const isOpen = known.length === 0 || others.length > 0;
      const isMisspelt = known.some((name) => plainSpelling(name) === plainSpelling(key));
      return isOpen && !isMisspelt && !(wasDropped && schemas.length > 0) ? others : undefined;
    }

    for (const [key, value] of Object.entries(given)) {
      const inner = { given: value, parsed: own(parsed, key), before: own(before, key) };
      if (isDeepStrictEqual(value, inner.before)) continue;
      const innerPath = Array.isArray(given) ? `${path}[${key}]` : joinPath(path, key);
      const innerNodes = schemasAt(key);
      const found = innerNodes ? visit(innerNodes, inner, innerPath) : { path: innerPath, known };
      if (found) return found;
    }
    return undefined;
  }
  return visit([root], edit, '');
}
