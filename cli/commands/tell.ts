import { type Command, InvalidArgumentError } from 'commander';
import { instantOf } from '../../contract/requests.ts';
import { findConversation, readableConversation } from '../find-conversation.ts';
import { type GlobalOptions, word } from '../options.ts';
import { printAll, printReceipt } from '../results.ts';
import { shellWord } from '../terminal-text.ts';
import { describeScheduled } from '../waiting-descriptions.ts';
import { withClient } from '../with-client.ts';

interface TellOptions extends GlobalOptions {
  at?: number;
  messageId?: string;
  reply: boolean;
  untrusted?: boolean;
}

function instant(value: string): number {
  const at = instantOf(value);
  if (Number.isFinite(at)) return at;
  throw new InvalidArgumentError('Give a time with its zone, such as 2027-03-01T09:00Z or 2027-03-01T10:00+01:00.');
}

export function addTell(program: Command): void {
  program
    .command('tell')
    .description('give a conversation an event from the backend, now or at a set time')
    .argument('<id>', "the conversation's id", word)
    .argument('<text>', 'what has happened', word)
    .option('--at <time>', 'when, in ISO 8601 with a zone (default: now)', instant)
    .option('--message-id <id>', 'makes telling it again harmless', word)
    .option('--no-reply', 'the model reads it in its next turn, and does not answer now')
    .option('--untrusted', 'an outsider wrote part of the text')
    .action((id: string, text: string, _options, command: Command) => tell(id, text, command.optsWithGlobals()));

  const scheduled = program.command('scheduled').description('list and cancel events and follow-ups that are not due');
  scheduled
    .command('list')
    .description("list a conversation's, the earliest first")
    .argument('<id>', "the conversation's id", word)
    .action((id: string, _options, command: Command) => list(id, command.optsWithGlobals()));
  scheduled
    .command('cancel')
    .description('cancel one')
    .argument('<id>', "the conversation's id", word)
    .argument('<scheduled-id>', 'as the list gives it', word)
    .action((id: string, which: string, _options, command: Command) => cancel(id, which, command.optsWithGlobals()));
}

function tell(id: string, text: string, { at, messageId, reply, untrusted, ...options }: TellOptions): Promise<void> {
  return withClient(options, async (client) => {
    await findConversation(client, id);
    const turn = await client.conversations.get(id).tell(text, { at, messageId, reply, untrusted });
    const recorded =
      at !== undefined && at > Date.now()
        ? `Scheduled for ${new Date(at).toISOString()}. To cancel: steadyhand scheduled cancel ${shellWord(id)} ${shellWord(turn.id)}`
        : `Told. ${reply ? `To read the answer: steadyhand show ${shellWord(id)}` : 'The model reads it in its next turn.'}`;
    const receipt = { status: turn.acceptance === 'accepted' ? 'recorded' : 'unconfirmed', turnId: turn.id };
    printReceipt(receipt, { ...options, recorded });
  });
}

function list(id: string, options: GlobalOptions): Promise<void> {
  return withClient(options, async (client) => {
    const { scheduled } = await (await readableConversation(client, id)).state();
    await printAll(scheduled, { ...options, describe: describeScheduled, none: 'Nothing is scheduled.' });
  });
}

function cancel(id: string, scheduledId: string, options: GlobalOptions): Promise<void> {
  return withClient(options, async (client) => {
    await findConversation(client, id);
    const receipt = await client.conversations.get(id).unschedule(scheduledId);
    const fix = receipt.status === 'not_found' ? `See \`steadyhand scheduled list ${shellWord(id)}\`.` : undefined;
    printReceipt(receipt, { ...options, recorded: 'Cancelled.', fix });
  });
}
