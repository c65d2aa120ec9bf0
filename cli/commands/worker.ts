import type { Command } from 'commander';
import { loadConfig } from '../load-config.ts';
import { type GlobalOptions, type LogOptions, logLevelOption, temporalOptions, word, words } from '../options.ts';
import { print, printJsonLine } from '../output.ts';
import { stopRequested } from '../stop-signal.ts';

interface Options extends GlobalOptions, LogOptions {
  bundle?: string;
  taskQueues?: string[];
}

export function addWorker(program: Command): void {
  program
    .command('worker')
    .description("run the config's agents; SIGTERM lets the work in flight end first")
    .option('--bundle <file>', 'the file that `steadyhand bundle` wrote (default: bundle at start)', word)
    .option('--task-queues <names>', "serve only these (default: the conversations' queue and every tool's)", words)
    .addOption(logLevelOption('info'))
    .action((_options, command: Command) => work(command.optsWithGlobals()));
}

async function work(options: Options): Promise<void> {
  const stop = stopRequested();
  const { config, directory } = await loadConfig(options);
  const { prepareWorker, runUntil } = await import('../run-worker.ts');
  const { bundle: workflowBundle, taskQueues: only } = options;
  const worker = await prepareWorker(
    { ...config, directory, temporal: temporalOptions(options), workflowBundle, taskQueues: only },
    options,
  );
  const { taskQueues } = worker;
  const agents = config.agents.map((agent) => agent.name);
  if (options.json) printJsonLine({ status: 'ready', agents, taskQueues });
  else print(`The worker is ready. Agents: ${agents.join(', ')}. Task queues: ${taskQueues.join(', ')}.`);
  await runUntil(worker, stop, options);
}
