import type { Command } from 'commander';
import type { RecordReader } from '../../client/record.ts';
import { SteadyhandError } from '../../contract/errors.ts';
import type { RecordStore, ValueCondition } from '../../contract/record.ts';
import { CommandError, usageError } from '../failure.ts';
import { readableConversation } from '../find-conversation.ts';
import { findRecord, withRecord } from '../find-record.ts';
import { type GlobalOptions, oneOf, wholeNumber, word } from '../options.ts';
import { print, printJsonLine, remark } from '../output.ts';
import { LISTS, type ListName } from '../record-lists.ts';
import { addRecordFilters, condition, label, type RecordOptions, recordFilter } from '../record-options.ts';
import { withClient } from '../with-client.ts';

interface Options extends GlobalOptions, RecordOptions {
  of?: ListName;
  tool?: string;
  outcome?: string;
  where?: ValueCondition[];
  decidedBy?: string;
  approverTenant?: string;
  search?: string;
  label?: Record<string, string>;
  limit?: number;
  format?: 'jsonl' | 'csv';
}

const NAMES = Object.keys(LISTS) as ListName[];
const NO_STEPS = ['remark', 'spent', 'imported_message', 'copied'];
const flagOf = (option: string): string => `--${option.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

export function addAudit(program: Command): void {
  const command = program
    .command('audit')
    .description("search the record, newest first; given only an id, print that conversation's steps in order")
    .argument('[id]', "a conversation's id", word)
    .option('--of <list>', `${NAMES.join(', ')} (default: calls, or the first that has the options)`, oneOf(...NAMES));
  addRecordFilters(command)
    .option('--tool <name>', "only this tool's", word)
    .option('--outcome <outcome>', 'such as ok or denied for calls, and pending or approved for approvals', word)
    .option('--where <condition>', 'calls by an argument, such as "amount > 500"; can be repeated', condition)
    .option('--decided-by <id>', 'approvals or decisions of this person', word)
    .option('--approver-tenant <tenant>', "that person's tenant (default: --tenant)", word)
    .option('--search <words>', 'approvals that have all these words', word)
    .option('--label <name=value>', 'conversations with this label; can be repeated', label)
    .option('--limit <count>', 'at most this many', wholeNumber(1, Number.MAX_SAFE_INTEGER))
    .option('--format <format>', 'jsonl or csv (default: jsonl)', oneOf('jsonl', 'csv'))
    .action((id: string | undefined, own: Options) => {
      const options: Options = command.optsWithGlobals();
      const isSearch = id === undefined || Object.keys(own).some((key) => key !== 'format') || own.format === 'csv';
      return isSearch ? search(id, options) : printSteps(id, options);
    });
}

/** Says whether the record has the conversation. */
async function printRecordedSteps(record: RecordStore, id: string): Promise<boolean> {
  let isFound = false;
  for await (const entry of record.entries(id)) {
    if (!isFound) remark('Temporal cannot give this conversation, so these steps come from the record.');
    isFound = true;
    if (!NO_STEPS.includes(entry.type)) printJsonLine({ ...entry, at: new Date(entry.at) });
  }
  return isFound;
}

async function printSteps(id: string, options: GlobalOptions): Promise<void> {
  let hasPrinted = false;
  try {
    await withClient(options, async (client) => {
      for await (const step of (await readableConversation(client, id)).audit()) {
        hasPrinted = true;
        printJsonLine(step);
      }
    });
  } catch (error) {
    const code = error instanceof CommandError || error instanceof SteadyhandError ? error.code : '';
    if (hasPrinted || !['not_found', 'no_worker', 'no_server'].includes(code)) throw error;
    const record = await findRecord(options).catch(() => undefined);
    if (!record || !(await printRecordedSteps(record, id).finally(() => record.close()))) throw error;
  }
}

function chooseList(options: Options): ListName {
  const given = [...new Set(NAMES.flatMap((name) => LISTS[name].takes))].filter((option) => option in options);
  const takesAll = (name: ListName) => given.every((option) => (LISTS[name].takes as string[]).includes(option));
  const chosen = (options.of ? [options.of] : NAMES).find(takesAll);
  if (chosen) return chosen;
  const flags = given.map(flagOf).join(' with ');
  throw usageError(`${options.of ? `--of ${options.of} cannot take` : 'No list takes'} ${flags}. See --help.`);
}

function itemsOf(reader: RecordReader, name: ListName, id: string | undefined, options: Options) {
  const { tool, outcome, where, search, label: labels, decidedBy, approverTenant = options.tenant } = options;
  const own = { tool, outcome, where, search, labels, [name === 'conversations' ? 'id' : 'conversation']: id };
  const filter = {
    ...recordFilter(options),
    ...Object.fromEntries(Object.entries(own).filter(([, value]) => value !== undefined)),
    ...(decidedBy && { decidedBy: { id: decidedBy, tenant: approverTenant } }),
  };
  return reader[LISTS[name].method](filter) as AsyncGenerator<object>;
}

async function search(id: string | undefined, options: Options): Promise<void> {
  const { format, json, limit } = options;
  if (json && format === 'csv') throw usageError('Give --json or --format csv, not both.');
  if (options.approverTenant && !options.decidedBy) throw usageError('--approver-tenant needs --decided-by.');
  const name = chooseList(options);
  const columns = LISTS[name].columns.split(/\s+/);
  const csv = format === 'csv' ? await import('../csv.ts') : undefined;
  await withRecord(options, async (reader) => {
    const items = itemsOf(reader, name, id, options);
    // A search that fails prints no header.
    let next = await items.next();
    if (csv) print(csv.csvLine(columns));
    for (let count = 0; !next.done; next = await items.next()) {
      if (count++ === limit) return remark(`These are the newest ${limit}. Raise --limit for more.`);
      if (csv) print(csv.csvRow(next.value, columns));
      else printJsonLine(next.value);
    }
  });
}
