import { isRecord } from '../../contract/content.ts';
import { pathSteps } from '../../contract/paths.ts';
import { type JsonSchema, resolveReference } from '../../definitions/schema/json-schema.ts';
import type { Source } from '../../definitions/sources.ts';
import type { Tool } from '../../definitions/tool.ts';
import { wordsOf } from './words.ts';

/** One named field of a tool's input, at any depth. */
export interface Argument {
  /** As `sources` spells it: `payments[].id`. */
  path: string;
  /** The words of its own name, without digits. */
  words: string[];
  parent?: Argument;
  /** Its schema and all that it stands for: the targets of references, union branches and list items. */
  schemas: JsonSchema[];
  description: string;
  required: boolean;
  /** The names of the fields beside it, its own among them. */
  siblings: string[];
  hasFields: boolean;
}

/** Shared definitions can multiply paths without end, and say nothing new after this many visits. */
const MAX_VISITS = 20;

/** Maps each schema that a node stands for to what it adds to the path. */
function expand(node: unknown, root: JsonSchema, suffix = '', found = new Map<JsonSchema, string>()) {
  if (!isRecord(node) || found.has(node)) return found;
  found.set(node, suffix);
  const target = typeof node.$ref === 'string' && resolveReference(node.$ref, root);
  const patterns = isRecord(node.patternProperties) ? Object.values(node.patternProperties) : [];
  for (const same of [target, node.anyOf, node.oneOf, node.allOf, node.then, node.else].flat()) {
    expand(same, root, suffix, found);
  }
  for (const item of [node.items, node.prefixItems].flat()) expand(item, root, `${suffix}[]`, found);
  for (const value of [node.additionalProperties, ...patterns]) expand(value, root, `${suffix}.*`, found);
  return found;
}

export function argumentsOf({ schema: { json: root } }: Tool): Argument[] {
  const found: Argument[] = [];
  const visits = new Map<JsonSchema, number>();

  function visit(owners: Map<JsonSchema, string>, parent: Argument | undefined, above: JsonSchema[]): void {
    for (const [owner, suffix] of owners) {
      const visited = visits.get(owner) ?? 0;
      if (!isRecord(owner.properties) || above.includes(owner) || visited >= MAX_VISITS) continue;
      visits.set(owner, visited + 1);
      const siblings = Object.keys(owner.properties);
      const required = new Set([owner.required].flat());
      for (const [name, node] of Object.entries(owner.properties)) {
        const expanded = expand(node, root);
        const schemas = [...expanded.keys()];
        const argument: Argument = {
          path: `${parent?.path ?? ''}${suffix}.${name}`.replace(/^\./, ''),
          words: wordsOf(name).filter((word) => !/^\d/.test(word)),
          parent,
          schemas,
          description: schemas
            .flatMap(({ description }) => description ?? [])
            .join(' ')
            .trim(),
          required: required.has(name),
          siblings,
          hasFields: schemas.some((schema) => isRecord(schema.properties)),
        };
        found.push(argument);
        visit(expanded, argument, [...above, owner]);
      }
    }
  }

  visit(expand(root, root), undefined, []);
  return found;
}

export const hasType = ({ schemas }: Argument, ...types: string[]): boolean =>
  schemas.some(({ type }) => [type].flat().some((one) => types.includes(one as string)));

export const hasKeyword = ({ schemas }: Argument, ...keywords: string[]): boolean =>
  schemas.some((schema) => keywords.some((keyword) => keyword in schema));

/** Whether the model makes the value up, rather than picking one that the schema lists. */
export function isFreeForm(argument: Argument): boolean {
  const open = argument.schemas.filter((schema) => !('enum' in schema || 'const' in schema));
  if (hasType({ ...argument, schemas: open }, 'string', 'number', 'integer')) return true;
  return !argument.hasFields && !hasType(argument, 'boolean') && !hasKeyword(argument, 'enum', 'const');
}

export function sourcesOf({ sources }: Tool, { path }: Argument): readonly Source[] {
  const plain = (spelling: string) => pathSteps(spelling).join('.');
  return Object.entries(sources).find(([declared]) => plain(declared) === plain(path))?.[1] ?? [];
}

export const pathsOf = (found: readonly Argument[]): string[] => found.map(({ path }) => path);
