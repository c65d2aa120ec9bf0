import { type Command, InvalidArgumentError } from 'commander';
import { CommandError } from '../failure.ts';
import { withRecord } from '../find-record.ts';
import type { GlobalOptions } from '../options.ts';
import { print, printJson, remark } from '../output.ts';
import { time } from '../record-options.ts';
import { withClient } from '../with-client.ts';

const DAY_MS = 24 * 60 * 60_000;

/** Only days, because "6m" could be taken for minutes or for months. */
function days(value: string): number {
  const [, count] = /^(\d{1,5}) *(?:d|days?)?$/i.exec(value.trim()) ?? [];
  if (count === undefined) throw new InvalidArgumentError('Give a number of days, such as 400.');
  return Number(count);
}

export function addRecord(program: Command): void {
  const record = program.command('record').description('fill or prune the record');
  record
    .command('backfill')
    .description('copy to the record what Temporal has; safe to repeat')
    .option('--from <time>', 'leave out the conversations that ended before this day or time', time)
    .option('--again', 'also copy those that the record has seen end')
    .option('--close-missing', 'end as terminated those that the record has open and Temporal no longer has')
    .action((_options, command: Command) => backfill(command.optsWithGlobals()));
  record
    .command('prune')
    .description('remove from the record the conversations that ended long ago')
    .requiredOption('--older-than <days>', 'how many days to keep a conversation after its end', days)
    .option('--dry-run', 'only count them')
    .action((_options, command: Command) => prune(command.optsWithGlobals()));
}

function backfill(options: GlobalOptions & { from?: number; again?: boolean; closeMissing?: boolean }): Promise<void> {
  return withRecord(options, async (_reader, record) => {
    await record.check();
    const result = await withClient({ ...options, record }, async (client) => {
      await client.checkHealth();
      return client.record.backfill(options);
    });
    const { copied, skipped, closed, failed } = result;
    const ended = options.closeMissing ? ` Ended ${closed} that Temporal no longer has.` : '';
    if (options.json) printJson(result);
    else print(`Copied ${copied} conversation(s) to ${record.location}, and skipped ${skipped}.${ended}`);
    if (failed.length === 0) return;
    if (!options.json) for (const { id, message } of failed) remark(`${id}: ${message}`);
    throw new CommandError(
      'failed',
      `${failed.length} conversation(s) could not be read. Fix that, and run this again.`,
    );
  });
}

function prune({ olderThan, dryRun = false, ...options }: GlobalOptions & { olderThan: number; dryRun?: boolean }) {
  return withRecord(options, async (_reader, record) => {
    const before = new Date(Date.now() - olderThan * DAY_MS);
    const conversations = await record.prune(before.getTime(), { dryRun });
    const what = `${conversations} conversation(s) that ended before ${before.toISOString()}`;
    if (options.json) printJson({ conversations, before, dryRun });
    else print(`${dryRun ? 'Would remove' : 'Removed'} ${what} from ${record.location}.`);
  });
}
