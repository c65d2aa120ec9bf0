import type { Command } from 'commander';
import { usageError } from '../failure.ts';
import { jsonValue } from '../json-argument.ts';
import { type GlobalOptions, word } from '../options.ts';
import { printAll, printReceipt } from '../results.ts';
import { describeWaitingCall } from '../waiting-descriptions.ts';
import { withClient } from '../with-client.ts';

export function addCalls(program: Command): void {
  const calls = program.command('calls').description('list and complete calls that wait for a job or an answer');
  calls
    .command('list')
    .description('list them, across all conversations')
    .option('--user <id>', "only this user's; add --tenant if they have one", word)
    .option('--tenant <tenant>', "only this tenant's", word)
    .action((_options, command: Command) => list(command.optsWithGlobals()));
  calls
    .command('complete')
    .description('give a call its result, or say that it failed')
    .argument('<id>', "the call's completionId", word)
    .option('--result <json>', 'any JSON value, or @file')
    .option('--error <text>', 'for the model: why it failed, having changed nothing', word)
    .action((id: string, _options, command: Command) => complete(id, command.optsWithGlobals()));
}

function list({ user: id, tenant, ...options }: GlobalOptions & { user?: string; tenant?: string }): Promise<void> {
  return withClient(options, async (client) => {
    await client.checkHealth();
    const calls = client.calls.list({ ...(id && { user: { id, tenant } }), ...(tenant && { tenant }) });
    await printAll(calls, { ...options, describe: describeWaitingCall, none: 'No call is waiting.' });
  });
}

async function complete(
  id: string,
  { result, error, ...options }: GlobalOptions & { result?: string; error?: string },
) {
  if ((result === undefined) === (error === undefined)) throw usageError('Give either --result or --error.');
  const completion = result === undefined ? { error } : { result: jsonValue(result, '--result') };
  const receipt = await withClient(options, (client) => client.calls.complete(id, completion));
  const fix = receipt.status === 'not_found' ? 'See `steadyhand calls list`.' : undefined;
  printReceipt(receipt, { ...options, recorded: 'Completed.', fix });
}
