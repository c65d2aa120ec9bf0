import { isRecord } from '../../contract/content.ts';
import { type JsonSchema, resolveReference } from '../../definitions/schema/json-schema.ts';

const FORMATS: Record<string, string> = {
  date: '2030-01-31',
  'date-time': '2030-01-31T09:00:00Z',
  time: '09:00:00',
  duration: 'P1D',
  email: 'ada@example.com',
  hostname: 'example.com',
  uri: 'https://example.com/',
  uuid: '3f2b8c1e-5a47-4d09-9b6e-7c1d2e3f4a5b',
  ipv4: '192.0.2.1',
  ipv6: '2001:db8::1',
};
/** An example in a description: `Such as A17.` or `for example "2 days"`. */
const EXAMPLE = /\b(?:such as|for example|e\.g\.)[,:]? +(?:"([^"]+)"|([^\s,;]*[^\s,;.)]))/i;
/** Ends a schema that refers to itself, and keeps a sample short enough to read. */
const MAX_DEPTH = 8;
const MAX_LENGTH = 200;

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const numberOr = (value: unknown, otherwise: number): number => (typeof value === 'number' ? value : otherwise);

function matches(text: string, pattern: unknown): boolean {
  try {
    return new RegExp(String(pattern ?? '')).test(text);
  } catch {
    return false;
  }
}

function sampleText({ format, pattern, description, minLength, maxLength }: JsonSchema, filler: string): string {
  const [, quoted, word] = EXAMPLE.exec(String(description ?? '')) ?? [];
  const likeliest = FORMATS[String(format)] ?? quoted ?? word ?? filler;
  // Zod gives some formats, such as a time with no zone, only as a pattern.
  const text = [likeliest, ...Object.values(FORMATS)].find((one) => matches(one, pattern)) ?? likeliest;
  return text.padEnd(Math.min(numberOr(minLength, 0), MAX_LENGTH), 'x').slice(0, numberOr(maxLength, MAX_LENGTH));
}

function sampleNumber(schema: JsonSchema, isWhole: boolean): number {
  const [above, below] = [numberOr(schema.exclusiveMinimum, -Infinity), numberOr(schema.exclusiveMaximum, Infinity)];
  const low = Math.max(numberOr(schema.minimum, -Infinity), above);
  const high = Math.min(numberOr(schema.maximum, Infinity), below);
  const step = numberOr(schema.multipleOf, 1);
  const [first, last] = [Math.ceil(low / step) * step, Math.floor(high / step) * step];
  const fits = (value: number) => value >= low && value <= high && value > above && value < below;
  return [step, first, first + step, last, last - step].find(fits) ?? (isWhole ? step : (low + high) / 2);
}

/** A small value for a JSON Schema, with only the required fields. It builds nothing from a `pattern`. */
export function sampleOf(root: JsonSchema, filler = 'text'): unknown {
  function sample(schema: unknown, depth: number): unknown {
    if (!isRecord(schema)) return filler;
    if (depth > MAX_DEPTH) return null;
    if ('const' in schema) return schema.const;
    const [given] = [...listOf(schema.examples), schema.default, ...listOf(schema.enum)].filter((one) => one != null);
    if (given !== undefined) return given;
    const inner = (part: unknown) => sample(part, depth + 1);
    if (typeof schema.$ref === 'string') return inner(resolveReference(schema.$ref, root));

    const [choice] = listOf(schema.anyOf ?? schema.oneOf);
    const parts = [...listOf(schema.allOf), ...(choice ? [choice] : [])].map(inner);
    if (!parts.every(isRecord)) return parts[0];
    const type = [schema.type].flat()[0] ?? (schema.properties || parts.length > 0 ? 'object' : 'string');
    if (type === 'object') {
      const properties = isRecord(schema.properties) ? schema.properties : {};
      const fields = listOf(schema.required).map((name) => [name, inner(properties[String(name)])]);
      return Object.assign(Object.fromEntries(fields), ...parts);
    }
    if (type === 'array') {
      if (schema.prefixItems) return listOf(schema.prefixItems).map(inner);
      const wanted = Math.max(numberOr(schema.minItems, 0), depth < MAX_DEPTH / 2 ? 1 : 0);
      return Array(Math.min(wanted, numberOr(schema.maxItems, MAX_DEPTH))).fill(inner(schema.items));
    }
    if (type === 'integer' || type === 'number') return sampleNumber(schema, type === 'integer');
    if (type === 'boolean') return true;
    return type === 'null' ? null : sampleText(schema, filler);
  }
  return sample(root, 0);
}
