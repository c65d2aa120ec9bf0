import type { Command } from 'commander';
import { labelsOf } from '../../client/description.ts';
import type { ConversationSummary } from '../../client/listing.ts';
import { describePerson } from '../descriptions.ts';
import { type GlobalOptions, oneOf, several, wholeNumber, word } from '../options.ts';
import { print, printJson, remark, table } from '../output.ts';
import { withClient } from '../with-client.ts';

interface Options extends GlobalOptions {
  agent?: string;
  status?: ConversationSummary['status'];
  user?: string;
  tenant?: string;
  label?: string[];
  limit: number;
}

const STATUSES = [
  'idle',
  'working',
  'waiting',
  'awaiting_approval',
  'handed_off',
  'needs_attention',
  'closed',
] as const;

export function addList(program: Command): void {
  program
    .command('list')
    .description('list conversations, open ones first')
    .option('--agent <name>', "only this agent's", word)
    .option('--status <status>', STATUSES.join(', '), oneOf(...STATUSES))
    .option('--user <id>', "only this user's; add --tenant if they have one", word)
    .option('--tenant <tenant>', "only this tenant's", word)
    .option('--label <name=value>', 'only those with this label; can be repeated', several)
    .option('--limit <count>', 'at most this many', wholeNumber(1, 100_000), 50)
    .action((_options, command: Command) => list(command.optsWithGlobals()));
}

function list({ agent, status, user: id, tenant, label = [], limit, ...options }: Options): Promise<void> {
  return withClient(options, async (client) => {
    const user = id === undefined ? undefined : { id, tenant };
    const found: ConversationSummary[] = [];
    for await (const summary of client.conversations.list({
      agent,
      status,
      labels: labelsOf(label),
      ...(user && { user }),
      ...(tenant && { tenant }),
    })) {
      if (found.push(summary) > limit) break;
    }
    const shown = found.slice(0, limit);
    const titled = (title = '') => (shown.some((one) => one.title) ? [title] : []);
    const waiting = (what = '') => (shown.some((one) => one.waitingFor) ? [what] : []);
    const rows = shown.map((one) => [
      one.id,
      one.agent,
      describePerson(one.user),
      one.status,
      one.updatedAt,
      ...waiting(one.waitingFor?.join(', ')),
      ...titled(one.title),
    ]);
    if (options.json) printJson(shown);
    else if (rows.length === 0) print(`No conversations found on the task queue "${client.taskQueue}".`);
    else
      print(
        table([['ID', 'AGENT', 'USER', 'STATUS', 'LAST ACTIVE', ...waiting('WAITS FOR'), ...titled('TITLE')], ...rows]),
      );
    if (found.length > limit) remark(`These are the first ${limit}. Raise --limit for more.`);
  });
}
