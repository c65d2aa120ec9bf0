import type { Command } from 'commander';
import type { ConversationSummary } from '../../client/listing.ts';
import { describePerson } from '../descriptions.ts';
import { CommandError, usageError } from '../failure.ts';
import { findConversation } from '../find-conversation.ts';
import { type GlobalOptions, word } from '../options.ts';
import { print, printJson, remark } from '../output.ts';
import { terminalLine } from '../terminal-text.ts';
import { withClient } from '../with-client.ts';

export function addDelete(program: Command): void {
  program
    .command('delete')
    .description('erase a conversation with all its runs, segments and sub-agents')
    .argument('<id>', "the conversation's id", word)
    .option('-y, --yes', 'do not ask first')
    .action((id: string, _options, command: Command) => erase(id, command.optsWithGlobals()));
}

async function askFirst({ id, agent, user, status }: ConversationSummary): Promise<void> {
  if (!process.stdin.isTTY) throw usageError('Deleting cannot be undone, and there is no terminal to ask. Add --yes.');
  const { confirm } = await import('@clack/prompts');
  const message = terminalLine(`Erase ${id} (${describePerson(user)} with ${agent}, ${status}) and its audit record?`);
  const answer = await confirm({ message, initialValue: false, output: process.stderr });
  if (answer !== true) throw new CommandError('cancelled', 'Nothing was deleted.');
}

function erase(id: string, options: GlobalOptions & { yes?: boolean }): Promise<void> {
  return withClient(options, async (client) => {
    if (!options.yes) await askFirst(await findConversation(client, id));
    if (!options.json) remark('Deleting. Temporal can take a minute or two over a conversation that was just open.');
    const erased = await client.conversations.delete(id);
    if (options.json) printJson({ id, ...erased });
    else print(`Erased ${erased.runs} run(s), ${erased.segments} segment(s) and ${erased.subAgents} sub-agent(s).`);
  });
}
