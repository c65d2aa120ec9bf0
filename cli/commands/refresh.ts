import type { Command } from 'commander';
import { findConversation } from '../find-conversation.ts';
import { type GlobalOptions, word } from '../options.ts';
import { print, printJson } from '../output.ts';
import { withClient } from '../with-client.ts';

export function addRefresh(program: Command): void {
  program
    .command('refresh')
    .description("move an open conversation to its agent's current prompt and tools")
    .argument('<id>', "the conversation's id", word)
    .action((id: string, _options, command: Command) => refresh(id, command.optsWithGlobals()));
}

function refresh(id: string, options: GlobalOptions): Promise<void> {
  return withClient(options, async (client) => {
    const { agent } = await findConversation(client, id);
    await client.conversations.get(id).refresh();
    if (options.json) printJson({ id, agent });
    else print(`From its next turn on, the conversation uses the current prompt and tools of "${agent}".`);
  });
}
