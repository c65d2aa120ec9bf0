import type { Command } from 'commander';
import type { UsageFilter, UsageTotal } from '../../contract/record.ts';
import { usageError } from '../failure.ts';
import { withRecord } from '../find-record.ts';
import { type GlobalOptions, oneOf, word } from '../options.ts';
import { print, printJson, printJsonLine, remark, table } from '../output.ts';
import { addRecordFilters, type RecordOptions, recordFilter } from '../record-options.ts';

interface Options extends GlobalOptions, RecordOptions, Pick<UsageFilter, 'by' | 'conversation'> {
  format?: 'table' | 'jsonl' | 'csv';
}

const KEYS = ['agent', 'model', 'user', 'tenant', 'day'] as const;
const TOKENS = ['inputTokens', 'outputTokens', 'cacheReadTokens', 'cacheWriteTokens'] as const;

export function addUsage(program: Command): void {
  const command = program
    .command('usage')
    .description('sum up from the record what the model was paid')
    .option('--by <key>', KEYS.join(', '), oneOf(...KEYS), 'agent');
  addRecordFilters(command)
    .option('--conversation <id>', "only this conversation's, with its sub-agents", word)
    .option('--format <format>', 'table, jsonl or csv (default: table)', oneOf('table', 'jsonl', 'csv'))
    .action(() => usage(command.optsWithGlobals()));
}

function printTable(totals: UsageTotal[], by: Options['by']): void {
  const rows = totals.map(({ key, tenant, dollars, ...total }) => [
    `${key ?? '(none)'}${tenant === undefined ? '' : ` (${tenant})`}`,
    dollars.toFixed(4),
    ...TOKENS.map((name) => String(total[name])),
  ]);
  const head = [by.toUpperCase(), 'DOLLARS', 'INPUT', 'OUTPUT', 'CACHE READ', 'CACHE WRITE'];
  print(rows.length > 0 ? table([head, ...rows]) : 'The record has no such usage.');
  const unpriced = totals.reduce((sum, total) => sum + total.unpricedTokens, 0);
  if (unpriced > 0) remark(`${unpriced} tokens had no known price, and are not in the dollars.`);
}

async function printCsv(totals: UsageTotal[], by: Options['by']): Promise<void> {
  const { csvLine, csvRow } = await import('../csv.ts');
  const columns = [...(by === 'user' ? ['tenant'] : []), 'dollars', ...TOKENS, 'unpricedTokens'];
  print([csvLine([by, ...columns]), ...totals.map((total) => csvRow(total, ['key', ...columns]))].join('\n'));
}

async function usage(options: Options): Promise<void> {
  const { by, conversation, format, json } = options;
  if (json && format && format !== 'jsonl') throw usageError(`Give --json or --format ${format}, not both.`);
  const totals = await withRecord(options, (reader) => reader.usage({ ...recordFilter(options), by, conversation }));
  if (format === 'csv') await printCsv(totals, by);
  else if (format === 'jsonl') for (const total of totals) printJsonLine(total);
  else if (json) printJson(totals);
  else printTable(totals, by);
}
