import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { Client } from '../../client/connect.ts';
import type { Conversation } from '../../client/conversation.ts';
import { labelsOf } from '../../client/description.ts';
import type { ImportedMessage } from '../../client/input.ts';
import { COMMANDS_HINT } from '../chat/commands.ts';
import { CommandError, usageError } from '../failure.ts';
import { messagesIn } from '../json-argument.ts';
import { findConfig, loadConfig } from '../load-config.ts';
import { type GlobalOptions, several, word, words } from '../options.ts';
import { printJsonLine, remark } from '../output.ts';
import { shellWord } from '../terminal-text.ts';
import { withClient } from '../with-client.ts';

interface Options extends GlobalOptions {
  user?: string;
  tenant?: string;
  role?: string[];
  id?: string;
  title?: string;
  label?: string[];
  import?: string;
}

const DEFAULT_USER = 'cli-user';
const FIRST_POLL_MS = 1_000;

export function addChat(program: Command): void {
  program
    .command('chat')
    .description('talk to an agent; piped input is one message a line')
    .argument('[agent]', "the agent's name (default: the config's only one)", word)
    .option('--user <id>', `whose conversation it is (default: ${DEFAULT_USER})`, word)
    .option('--tenant <tenant>', "the user's tenant", word)
    .option('--role <roles>', "the user's roles", words)
    .option('--id <id>', 'start the conversation under this id, or go on with it', word)
    .option('--title <text>', "a new conversation's title", word)
    .option('--label <name=value>', 'a label of a new conversation; can be repeated', several)
    .option('--import <file>', 'begin with the messages in this JSON file', word)
    .action((agent: string | undefined, _options, command: Command) => chat(agent, command.optsWithGlobals()));
}

function chat(agent: string | undefined, options: Options): Promise<void> {
  return withClient(options, async (client) => {
    // A worker that has only just said that it is ready may not have polled yet.
    await client.checkHealth().catch(() => sleep(FIRST_POLL_MS).then(client.checkHealth));
    const conversation = await open(client, agent, options);
    const { chatLoop } = await import('../chat/loop.ts');
    process.exitCode = await chatLoop({ client, conversation, json: options.json });
  });
}

async function onlyAgent(options: Options): Promise<string> {
  const agents = findConfig(options) ? (await loadConfig(options)).config.agents : [];
  if (agents.length === 1 && agents[0]) return agents[0].name;
  const choices = agents.length > 0 ? ` The config has: ${agents.map(({ name }) => name).join(', ')}.` : '';
  throw usageError(`Name the agent: steadyhand chat <agent>.${choices}`);
}

async function open(client: Client, named: string | undefined, options: Options): Promise<Conversation> {
  const existing = options.id === undefined ? undefined : await client.conversations.find(options.id);
  const agent = named ?? existing?.agent ?? (await onlyAgent(options));
  const { user: id = existing?.user.id ?? DEFAULT_USER, tenant = existing?.user.tenant, role: roles } = options;
  if (existing && (options.import ?? options.title ?? options.label) !== undefined) {
    throw usageError('--import, --title and --label are for a new conversation, and this one exists. Use a new --id.');
  }
  const conversation = await client.conversations.start({
    agent,
    id: options.id,
    user: { id, tenant, roles },
    title: options.title,
    labels: labelsOf(options.label ?? []),
    messages: options.import === undefined ? [] : (messagesIn(options.import) as ImportedMessage[]),
  });
  const { problem } = await conversation.state();
  // For one that exists, the problem may be from before a deploy, and its next turn tries again.
  if (problem && !existing) {
    await conversation.close();
    throw new CommandError(problem.reason, problem.detail);
  }
  if (options.json) printJsonLine({ type: 'conversation', id: conversation.id, agent });
  else remark(`Chatting with ${agent} as ${id}. To come back: steadyhand chat --id ${shellWord(conversation.id)}`);
  if (!options.json && process.stdin.isTTY) remark(`Ctrl-C interrupts a turn, and Ctrl-D leaves.\n${COMMANDS_HINT}`);
  return conversation;
}
