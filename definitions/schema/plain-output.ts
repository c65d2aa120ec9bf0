import { isRecord } from '../../contract/content.ts';

const PLAIN_TYPES: readonly unknown[] = ['number', 'integer', 'boolean', 'null'];

/** Whether every value that fits the schema is made of enums, numbers and booleans, and so can carry no instruction. */
export function isPlain(schema: unknown): boolean {
  if (!isRecord(schema)) return schema === false;
  if ('enum' in schema || 'const' in schema) return true;
  const choices = schema.anyOf ?? schema.oneOf;
  if (Array.isArray(choices)) return choices.every(isPlain);
  if (schema.type === 'array') {
    const tuple = Array.isArray(schema.prefixItems) ? schema.prefixItems : undefined;
    return (tuple ?? []).every(isPlain) && isPlain(schema.items ?? (tuple && false));
  }
  if (schema.type !== 'object') return [schema.type].flat().every((type) => PLAIN_TYPES.includes(type));
  // Parsing drops unknown keys unless the schema keeps them, and their names would be free text.
  const isClosed = !schema.additionalProperties && !schema.patternProperties;
  return isClosed && Object.values(schema.properties ?? {}).every(isPlain);
}

const wordsIn = (value: unknown): string[] => {
  if (typeof value === 'string') return [value];
  if (Array.isArray(value)) return value.flatMap(wordsIn);
  return isRecord(value) ? [...Object.keys(value), ...wordsIn(Object.values(value))] : [];
};

/** Whether the schema is plain, and its validator has let no key or string into the value that the schema lacks. */
export function isPlainValue(value: unknown, schema: unknown): boolean {
  const known = new Set(wordsIn(schema));
  return isPlain(schema) && wordsIn(value).every((word) => known.has(word));
}
