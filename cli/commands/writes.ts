import type { Command } from 'commander';
import type { Settlement } from '../../contract/writes.ts';
import { describeWrite } from '../descriptions.ts';
import { messageOf } from '../failure.ts';
import { findRecord, hasRecordVariable } from '../find-record.ts';
import { type GlobalOptions, oneOf, word } from '../options.ts';
import { warn } from '../output.ts';
import { printAll, printReceipt } from '../results.ts';
import { withClient } from '../with-client.ts';

interface SettleOptions extends GlobalOptions, Pick<Settlement, 'outcome' | 'note'> {
  as: string;
}

export function addWrites(program: Command): void {
  const writes = program.command('writes').description('list and settle writes whose outcome is unknown');
  writes
    .command('list')
    .description('list them, across all conversations')
    .option('--tenant <tenant>', "only this tenant's", word)
    .action((_options, command: Command) => list(command.optsWithGlobals()));
  writes
    .command('settle')
    .description("record what the backend's own records show")
    .argument('<id>', "the unknown write's id", word)
    .requiredOption('--outcome <outcome>', 'applied or not_applied', oneOf('applied', 'not_applied'))
    .requiredOption('--as <id>', 'who checked', word)
    .option('--note <text>', "for the model, such as the backend's reference")
    .action((id: string, _options, command: Command) => settle(id, command.optsWithGlobals()));
}

function list(options: GlobalOptions & { tenant?: string }): Promise<void> {
  return withClient(options, async (client) => {
    await client.checkHealth();
    const writes = client.unknownWrites.list(options.tenant ? { tenant: options.tenant } : {});
    await printAll(writes, { ...options, describe: describeWrite, none: 'No write has an unknown outcome.' });
  });
}

async function settle(id: string, { as, outcome, note, ...options }: SettleOptions): Promise<void> {
  const settlement = { outcome, note, operator: { id: as } };
  // No workflow would deliver the settlement of a conversation that was terminated.
  const record = await findRecord(options).catch((error) => {
    const fix = 'If the conversation has ended and there is a record, fix that and run `steadyhand record backfill`.';
    // The client falls back on the variable's record.
    if (!hasRecordVariable())
      warn(
        'no_record',
        `The settlement may not reach the record, as the config did not load. ${fix} ${messageOf(error)}`,
        options,
      );
    return undefined;
  });
  const result = await withClient({ ...options, record }, (client) => client.unknownWrites.settle(id, settlement));
  const fix = result.status === 'not_found' ? 'See `steadyhand writes list`.' : undefined;
  printReceipt(result, { ...options, recorded: `Settled as ${outcome}.`, fix });
}
