import { blocksOf, type Content, isRecord, passagesOf } from '../../contract/content.ts';
import type { LogEntry } from '../../contract/log.ts';
import { quoteInexactNumbers } from '../../contract/numbers.ts';
import { valuesAt } from '../../contract/paths.ts';
import { fetchContent } from '../../temporal/attachments.ts';
import { readLog } from '../../temporal/log-reader.ts';
import type { Target, TemporalAccess } from '../../temporal/queries.ts';

/** Gives the successful results of the named tools. */
export type Results = (tools: readonly string[]) => AsyncIterable<Content>;

/** Reads the entries at hand, newest first, and goes to the log only if the search continues past them. */
export const resultsIn = (
  temporal: TemporalAccess,
  run: Target,
  at: { known?: LogEntry<Content>[]; before?: number } = {},
): Results =>
  async function* (tools) {
    const isResult = <C>(entry: LogEntry<C>): entry is Extract<LogEntry<C>, { type: 'call_finished' }> =>
      entry.type === 'call_finished' && entry.outcome === 'ok' && tools.includes(entry.tool);
    for (const entry of at.known?.toReversed() ?? []) if (isResult(entry)) yield entry.content;
    for await (const entry of readLog(temporal, run, { from: 0, to: at.before, onlyWhatModelReads: true })) {
      if (isResult(entry)) yield await fetchContent(temporal, entry.content);
    }
  };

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
  const part = '[\\p{L}\\p{N}_]';
  return new RegExp(`(?<!${part}[-.@/+]?)${escapeRegExp(value)}(?![-.@/+]?${part})`, 'u').test(text);
}

const escapeRegExp = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&');

export const resultContains = (result: Content, value: string): boolean =>
  value.trim() !== '' &&
  blocksOf(result)
    .flatMap((block) => [block, ...passagesOf(block)])
    .some((block) => (block.type === 'text' ? textContains(String(block.text), value) : block.source === value));

/** The first argument that should have come from a tool's result and did not. */
export async function findInvented(
  { given, parsed }: { given: unknown; parsed: unknown },
  sources: Record<string, readonly string[]>,
  results: Results,
) {
  for (const [path, tools] of Object.entries(sources)) {
    // Paths are those of the schema's input, and a transform may have moved the field.
    const [asParsed = [], asGiven = []] = [parsed, given].map((input) =>
      valuesAt(input, path).filter((value) => value != null),
    );
    let missing = asParsed.length > 0 ? asParsed : asGiven;
    if (missing.length === 0) continue;
    for await (const result of results(tools)) {
      missing = missing.filter((value) => isRecord(value) || !resultContains(result, String(value)));
      if (missing.length === 0) break;
    }
    if (missing.length > 0) return { path, value: missing[0], tools };
  }
  return undefined;
}
