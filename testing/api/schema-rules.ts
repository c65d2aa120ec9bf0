import { Ajv2020 } from 'ajv/dist/2020.js';
import { type Fields, fieldsOf, isFields } from '../../contract/api/wire.ts';

const UNSUPPORTED = [
  ...['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf', 'minLength', 'maxLength'],
  ...['maxItems', 'uniqueItems', 'prefixItems', 'contains', 'oneOf', 'not', 'nullable'],
];
const MAX_OPTIONAL = 24;
const MAX_UNIONS = 16;

const ajv = new Ajv2020({ strict: false, logger: false, validateFormats: false, unicodeRegExp: false });

/** What is wrong with any tool's schema, or with the examples for it. */
export function* schemaProblems(source: Fields, examples: Fields[], at: string): Generator<string> {
  const { $schema: _dialect, ...schema } = source;
  if (!ajv.validateSchema(schema)) {
    yield `${at}.input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12 (${ajv.errorsText()})`;
    return;
  }
  if (examples.length === 0) return;
  const fits = ajv.compile(schema);
  ajv.removeSchema(schema);
  for (const [index, example] of examples.entries()) {
    if (!fits(example)) yield `${at}.input_examples.${index}: Example is invalid: ${ajv.errorsText(fits.errors)}`;
  }
}

const partsOf = (schema: Fields): Fields[] =>
  [schema.properties, schema.anyOf, schema.allOf, [schema.items]]
    .flatMap((group) => Object.values(group ?? {}))
    .filter(isFields);

function* everySchema(schema: unknown): Generator<Fields> {
  if (!isFields(schema)) return;
  yield schema;
  const definitions = [schema.$defs, schema.definitions].flatMap((group) => Object.values(fieldsOf(group)));
  for (const part of [...partsOf(schema), ...definitions]) yield* everySchema(part);
}

function targetOf({ $ref }: Fields, root: Fields): unknown {
  const [start, ...steps] = String($ref).split('/');
  return start === '#' ? steps.reduce<unknown>((node, step) => fieldsOf(node)[step], root) : undefined;
}

function isRecursive(root: Fields): boolean {
  const [entered, finished] = [new Set<Fields>(), new Set<Fields>()];
  const leadsBack = (schema: Fields): boolean => {
    if (entered.has(schema)) return !finished.has(schema);
    entered.add(schema);
    if ([...partsOf(schema), targetOf(schema, root)].filter(isFields).some(leadsBack)) return true;
    finished.add(schema);
    return false;
  };
  return leadsBack(root);
}

/** What is wrong with a schema that the API is to enforce. */
export function* strictSchemaProblems(root: unknown, at: string): Generator<string> {
  if (!isFields(root)) return;
  for (const schema of everySchema(root)) {
    if ([schema.type].flat().includes('object') && schema.additionalProperties !== false) {
      yield `${at}: For 'object' type, 'additionalProperties' must be explicitly set to false`;
    }
    for (const keyword of UNSUPPORTED) {
      if (keyword in schema) yield `${at}: For '${schema.type}' type, property '${keyword}' is not supported`;
    }
    if (Number(schema.minItems) > 1) {
      yield `${at}: For 'array' type, 'minItems' values other than 0 or 1 are not supported`;
    }
    if (!['type', '$ref', 'anyOf', 'allOf', 'oneOf', 'enum', 'const'].some((keyword) => keyword in schema)) {
      yield `${at}: Schema type is missing`;
    }
    if ('anyOf' in schema && ('type' in schema || 'properties' in schema)) {
      yield `${at}: For 'anyOf', 'type' and 'properties' are not supported`;
    }
    if ('$ref' in schema && !isFields(targetOf(schema, root))) {
      yield `${at}: Reference '${schema.$ref}' is not defined in this schema`;
    }
  }
  if (isRecursive(root)) yield `${at}: Recursive schemas are not supported`;
}

/** The limits that hold across all the enforced schemas of a request. */
export function* strictLimitProblems(roots: unknown[]): Generator<string> {
  const fields = roots
    .flatMap((root) => [...everySchema(root)])
    .flatMap(({ properties, required }) =>
      Object.entries(fieldsOf(properties)).map(([name, field]) => ({
        optional: ![required].flat().includes(name),
        union: 'anyOf' in fieldsOf(field) || Array.isArray(fieldsOf(field).type),
      })),
    );
  if (fields.filter(({ optional }) => optional).length > MAX_OPTIONAL) {
    yield `Schemas contain too many optional parameters. The maximum is ${MAX_OPTIONAL}.`;
  }
  if (fields.filter(({ union }) => union).length > MAX_UNIONS) {
    yield `Schemas contain too many parameters with union types. The maximum is ${MAX_UNIONS}.`;
  }
}
