import type { Command } from 'commander';
import type { Client } from '../../client/connect.ts';
import type { RecordStore } from '../../contract/record.ts';
import { describePerson } from '../descriptions.ts';
import { CommandError, messageOf, usageError } from '../failure.ts';
import { findConversation } from '../find-conversation.ts';
import { findRecord, hasRecordVariable } from '../find-record.ts';
import { type GlobalOptions, word } from '../options.ts';
import { print, printJson, remark, warn } from '../output.ts';
import { terminalLine } from '../terminal-text.ts';
import { withClient } from '../with-client.ts';

export function addDelete(program: Command): void {
  program
    .command('delete')
    .description('erase a conversation with all its runs, segments and sub-agents, in the record too')
    .argument('<id>', "the conversation's id", word)
    .option('-y, --yes', 'do not ask first')
    .action((id: string, _options, command: Command) => erase(id, command.optsWithGlobals()));
}

/** The record can have a conversation that retention has removed from Temporal. */
async function describeConversation(client: Client, id: string): Promise<string> {
  const isOnlyRecorded = client.record.store && !(await client.conversations.find(id));
  const recorded = isOnlyRecorded ? (await client.record.conversations({ id }).next()).value : undefined;
  const { agent, user, status } = recorded ?? (await findConversation(client, id));
  return `${id} (${describePerson(user)} with ${agent}, ${status})`;
}

async function askFirst(what: string): Promise<void> {
  if (!process.stdin.isTTY) throw usageError('Deleting cannot be undone, and there is no terminal to ask. Add --yes.');
  const { confirm } = await import('@clack/prompts');
  const message = terminalLine(`Erase ${what} and its audit record?`);
  const answer = await confirm({ message, initialValue: false, output: process.stderr });
  if (answer !== true) throw new CommandError('cancelled', 'Nothing was deleted.');
}

/** An erasure job may lack what the config needs to load, and must still erase in Temporal. */
async function recordToErase(options: GlobalOptions): Promise<RecordStore | undefined> {
  if (hasRecordVariable()) return (await import('../../record/sql-record.ts')).sqlRecord();
  return findRecord(options).catch((error) => {
    const problem = 'The config did not load, so the conversation is not erased from the record, if there is one.';
    const fix = 'To erase it there, set STEADYHAND_RECORD_URL or fix the config, and run this command again.';
    warn('no_record', `${problem} ${fix} ${messageOf(error)}`, options);
    return undefined;
  });
}

async function erase(id: string, options: GlobalOptions & { yes?: boolean }): Promise<void> {
  const record = await recordToErase(options);
  await withClient({ ...options, record: record ?? false }, async (client) => {
    if (!options.yes) await askFirst(await describeConversation(client, id));
    if (!options.json) remark('Deleting. Temporal can take a minute or two over a conversation that was just open.');
    const erased = await client.conversations.delete(id);
    if (options.json) return printJson({ id, ...erased });
    print(`Erased ${erased.runs} run(s), ${erased.segments} segment(s) and ${erased.subAgents} sub-agent(s).`);
    if (record) print(`Erased ${erased.recorded} conversation(s) from the record at ${record.location}.`);
  });
}
