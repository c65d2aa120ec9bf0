import { blocksOf, type Content, isRecord, passagesOf } from '../../contract/content.ts';
import { quoteInexactNumbers } from '../../contract/numbers.ts';
import { pathSteps, valuesAt } from '../../contract/paths.ts';
import { type Source, type Sources, toolOf } from '../../definitions/sources.ts';
import type { Past } from './past.ts';
import { escapeRegExp, lowerCase, standingAlone, typedAs } from './words.ts';

function jsonContains(json: unknown, value: string): boolean {
  if (Array.isArray(json)) return json.some((item) => jsonContains(item, value));
  if (isRecord(json)) return Object.hasOwn(json, value) || jsonContains(Object.values(json), value);
  return json !== null && String(json) === value;
}

function textContains(text: string, value: string): boolean {
  // In JSON only a whole string counts: an id inside a free-text field may have been typed by anyone.
  if (/^\s*(?:\{\s*"|\[\s*[[{"\d\]-])/.test(text)) {
    try {
      return jsonContains(JSON.parse(quoteInexactNumbers(text)), value);
    } catch {
      // A result that was cut is still JSON as far as it goes.
      return new RegExp(
        `[[{:,]\\s*(?:${escapeRegExp(JSON.stringify(value))}${/^\d+$/.test(value) ? `|${value}` : ''})\\s*[\\]}:,]`,
      ).test(text);
    }
  }
  return standingAlone(escapeRegExp(value)).test(text);
}

/** Lists are entered wherever they occur, and `*` stands for every key of an object. */
function fieldsAt(json: unknown, steps: string[]): unknown[] {
  if (Array.isArray(json)) return json.flatMap((item) => fieldsAt(item, steps));
  const [step, ...rest] = steps;
  if (step === undefined) return [json];
  const fields = isRecord(json) ? Object.entries(json).filter(([key]) => step === '*' || key === step) : [];
  return fields.flatMap(([, field]) => fieldsAt(field, rest));
}

function valuesOfField(result: Content, path: string): Set<string> {
  const fields = blocksOf(result).flatMap((block) => {
    try {
      return fieldsAt(JSON.parse(quoteInexactNumbers(String(block.text))), pathSteps(path));
    } catch {
      // Text, or JSON that was cut, has no fields.
      return [];
    }
  });
  return new Set(fields.filter((field) => typeof field !== 'object').map(String));
}

export const resultContains = (result: Content, value: string): boolean =>
  value.trim() !== '' &&
  blocksOf(result)
    .flatMap((block) => [block, ...passagesOf(block)])
    .some((block) => (block.type === 'text' ? textContains(String(block.text), value) : block.source === value));

async function notFoundIn(past: Past, sources: readonly Source[], values: unknown[]): Promise<unknown[]> {
  let missing = values;
  const strike = (holds: (value: string) => boolean) => {
    missing = missing.filter((value) => isRecord(value) || !holds(String(value)));
  };
  const tools = sources.flatMap((source) => toolOf(source) ?? []);
  for await (const { tool, content } of tools.length > 0 ? past.results(tools) : []) {
    for (const source of sources.filter((one) => toolOf(one) === tool)) {
      const fields = typeof source === 'object' && 'path' in source ? valuesOfField(content, source.path) : undefined;
      strike((value) => (fields ? fields.has(value) : resultContains(content, value)));
    }
    if (missing.length === 0) return missing;
  }
  if (tools.length === sources.length) return missing;
  const tests = new Map(missing.map((value) => [String(value), typedAs(String(value))]));
  for await (const blocks of past.messages()) {
    // Only what the user typed counts. A document that they attached may be anyone's.
    const typed = blocks.flatMap(({ type, text }) => (type === 'text' ? [lowerCase(String(text))] : []));
    strike((value) => typed.some((text) => tests.get(value)?.(text)));
    if (missing.length === 0) break;
  }
  return missing;
}

/** The first argument that should have come from one of its sources and did not. */
export async function findInvented({ given, parsed }: { given: unknown; parsed: unknown }, all: Sources, past: Past) {
  for (const [path, sources] of Object.entries(all)) {
    // Paths are those of the schema's input, and a transform may have moved the field.
    const [asParsed = [], asGiven = []] = [parsed, given].map((input) =>
      valuesAt(input, path).filter((value) => value != null),
    );
    const values = asParsed.length > 0 ? asParsed : asGiven;
    const missing = values.length > 0 ? await notFoundIn(past, sources, values) : [];
    if (missing.length > 0) return { path, value: missing[0], sources };
  }
  return undefined;
}
