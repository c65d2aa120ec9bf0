import type { Command } from 'commander';
import type { Conversation } from '../../client/conversation.ts';
import type { HandedOffConversation } from '../../client/hand-offs.ts';
import type { StaffResult } from '../../client/requests.ts';
import type { Approver } from '../../contract/user.ts';
import { describePerson } from '../descriptions.ts';
import { findConversation } from '../find-conversation.ts';
import { type GlobalOptions, word, words } from '../options.ts';
import { table } from '../output.ts';
import { printAll, printReceipt } from '../results.ts';
import { describeStaff, handOffRows } from '../waiting-descriptions.ts';
import { withClient } from '../with-client.ts';

interface HandOffOptions extends GlobalOptions {
  role: string;
  tenant?: string;
  reason?: string;
  expiresIn?: `${number} days`;
}

interface StaffOptions extends GlobalOptions {
  as: string;
  role: string[];
  tenant?: string;
}

const staffMember = ({ as: id, role: roles, tenant }: StaffOptions): Approver => ({ id, roles, tenant });

export function addHandOffs(program: Command): void {
  program
    .command('hand-offs')
    .description('list the conversations that are with staff')
    .command('list')
    .description('list them, across all conversations')
    .option('--role <role>', 'only those with this role', word)
    .option('--tenant <tenant>', "only this tenant's", word)
    .action((_options, command: Command) => list(command.optsWithGlobals()));
  program
    .command('hand-off')
    .description('give a conversation to staff, and silence the model')
    .argument('<id>', "the conversation's id", word)
    .requiredOption('--role <role>', 'whose holders answer', word)
    .option('--tenant <tenant>', "their tenant (default: the user's)", word)
    .option('--reason <text>', 'for staff and the model')
    .option('--expires-in <duration>', 'how long staff may be silent before it goes back (default: 7 days)', word)
    .action((id: string, _options, command: Command) => {
      const { role, tenant, reason, expiresIn, ...options } = command.optsWithGlobals<HandOffOptions>();
      const to = { role, tenant };
      const recorded = `Handed off to ${describeStaff(to)}.`;
      return act(id, { ...options, recorded }, (chat) => chat.handOff({ to, reason, expiresIn }));
    });

  const asStaff = (name: string) =>
    program
      .command(name)
      .argument('<id>', "the conversation's id", word)
      .requiredOption('--as <id>', 'who of the staff', word)
      .requiredOption('--role <roles>', 'their roles', words)
      .option('--tenant <tenant>', 'their tenant', word);
  asStaff('say')
    .description('write to the user of a conversation that is handed off')
    .argument('<text>', 'the message', word)
    .option('--message-id <id>', 'makes saying it again harmless', word)
    .action((id: string, text: string, _options, command: Command) => {
      const options = command.optsWithGlobals<StaffOptions & { messageId?: string }>();
      const [by, { messageId }] = [staffMember(options), options];
      return act(id, { ...options, recorded: 'Sent.' }, (chat) => chat.say(text, { by, messageId }));
    });
  asStaff('hand-back')
    .description('give a conversation back to the agent')
    .option('--note <text>', 'for the model, and not for the user')
    .option('--reply', 'the model answers at once')
    .action((id: string, _options, command: Command) => {
      const options = command.optsWithGlobals<StaffOptions & { note?: string; reply?: boolean }>();
      const [by, { note, reply }] = [staffMember(options), options];
      return act(id, { ...options, recorded: 'Handed back.' }, (chat) => chat.handBack({ by, note, reply }));
    });
}

function act(
  id: string,
  options: GlobalOptions & { recorded: string },
  send: (chat: Conversation) => Promise<StaffResult>,
): Promise<void> {
  return withClient(options, async (client) => {
    await findConversation(client, id);
    printReceipt(await send(client.conversations.get(id)), options);
  });
}

const describe = ({ id, agent, user, handOff }: HandedOffConversation): string =>
  table([['Conversation', id], ['Agent', agent], ['User', describePerson(user)], ...handOffRows(handOff)]);

function list({ role, tenant, ...options }: GlobalOptions & { role?: string; tenant?: string }): Promise<void> {
  return withClient(options, async (client) => {
    await client.checkHealth();
    const found = client.handOffs.list({ role, ...(tenant && { tenant }) });
    await printAll(found, { ...options, describe, none: 'No conversation is with staff.' });
  });
}
