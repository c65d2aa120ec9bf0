import { type Command, InvalidArgumentError } from 'commander';
import { PAUSE_TAKES_MS, type Pause, type PauseScope, whyPauseMisses } from '../../contract/pauses.ts';
import { describePause } from '../descriptions.ts';
import { messageOf } from '../failure.ts';
import { findConfig, loadAgents, loadConfig } from '../load-config.ts';
import { type GlobalOptions, word } from '../options.ts';
import { print, printJson, warn } from '../output.ts';
import { printAll } from '../results.ts';
import { withClient } from '../with-client.ts';

interface SignedOptions extends GlobalOptions {
  as: string;
  reason?: string;
}

const SECONDS = PAUSE_TAKES_MS / 1000;

/** The last of two values would win, and the first would go on running. */
function once(value: string, earlier: string | undefined): string {
  if (earlier !== undefined) throw new InvalidArgumentError('Give it once, and add another pause for the other.');
  return word(value);
}

export function addPauses(program: Command): void {
  const pauses = program.command('pauses').description('stop calls by tool, agent or tenant, and allow them again');
  pauses
    .command('add')
    .description(`stop the calls that match every option given, on all workers within ${SECONDS} s`)
    .option('--tool <name>', "this tool's calls", once)
    .option('--agent <name>', "this agent's calls, and those of its sub-agents", once)
    .option('--tenant <tenant>', "this tenant's calls", once)
    .requiredOption('--as <id>', 'who pauses', word)
    .option('--reason <text>', 'for other operators; the model and the user never see it')
    .action((_options, command: Command) => add(command.optsWithGlobals()));
  pauses
    .command('lift')
    .description('end a pause')
    .argument('<id>', "the pause's id", word)
    .requiredOption('--as <id>', 'who lifts it', word)
    .option('--reason <text>', 'for other operators')
    .action((id: string, _options, command: Command) => lift(id, command.optsWithGlobals()));
  pauses
    .command('list')
    .description('list the active pauses')
    .option('--all', 'also those that were lifted')
    .action((_options, command: Command) => list(command.optsWithGlobals()));
}

function report(pause: Pause, { json }: GlobalOptions, summary: string): void {
  if (json) printJson(pause);
  else print(`${describePause(pause)}\n\n${summary}`);
}

/** Runs after the pause is stored, so that a slow or broken config cannot hold it up. */
async function checkNames(pause: Pause, options: GlobalOptions): Promise<void> {
  if (pause.tool === undefined && pause.agent === undefined) return;
  try {
    if (!findConfig(options)) throw new Error('There is no config here. Name one with --config.');
    const problem = whyPauseMisses(pause, await loadAgents(await loadConfig(options)));
    if (problem) warn('pause_matches_nothing', `By this config, the pause stops nothing. ${problem}`, options);
  } catch (error) {
    warn('pause_unchecked', `The pause is stored, but its spelling was not checked. ${messageOf(error)}`, options);
  }
}

async function add({ tool, agent, tenant, as, reason, ...options }: SignedOptions & PauseScope): Promise<void> {
  const pause = await withClient(options, async (client) => {
    const added = await client.pauses.add({ tool, agent, tenant, operator: { id: as }, reason });
    report(added, options, `Paused. Within ${SECONDS} s, no worker of "${client.taskQueue}" starts such a call.`);
    // The wrong task queue or namespace looks like this too.
    await client.checkHealth().catch((error: unknown) => {
      warn(
        'pause_unchecked',
        `The pause is stored, but check that this is the deployment. ${messageOf(error)}`,
        options,
      );
    });
    return added;
  });
  await checkNames(pause, options);
}

function lift(id: string, { as, reason, ...options }: SignedOptions): Promise<void> {
  return withClient(options, async (client) => {
    const pause = await client.pauses.lift(id, { operator: { id: as }, reason });
    let others = 0;
    for await (const _ of client.pauses.list()) others++;
    report(pause, options, others > 0 ? `Lifted. Still active: ${others}. See \`steadyhand pauses list\`.` : 'Lifted.');
  });
}

function list(options: GlobalOptions & { all?: boolean }): Promise<void> {
  return withClient(options, (client) =>
    printAll(client.pauses.list({ includeLifted: options.all }), {
      ...options,
      describe: describePause,
      none: 'Nothing is paused.',
    }),
  );
}
