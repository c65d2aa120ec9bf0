import type { Command } from 'commander';
import { readableConversation } from '../find-conversation.ts';
import { type GlobalOptions, word } from '../options.ts';
import { printJsonLine } from '../output.ts';
import { withClient } from '../with-client.ts';

export function addAudit(program: Command): void {
  program
    .command('audit')
    .description("print a conversation's calls, attempts and decisions as JSON Lines")
    .argument('<id>', "the conversation's id", word)
    .action((id: string, _options, command: Command) => audit(id, command.optsWithGlobals()));
}

function audit(id: string, options: GlobalOptions): Promise<void> {
  return withClient(options, async (client) => {
    for await (const record of (await readableConversation(client, id)).audit()) printJsonLine(record);
  });
}
