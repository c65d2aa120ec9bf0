import { type Command, Option } from 'commander';
import { usageError } from '../failure.ts';
import { loadConfig } from '../load-config.ts';
import { type GlobalOptions, type LogOptions, logLevelOption, temporalOptions, word, words } from '../options.ts';
import { print, printJsonLine } from '../output.ts';
import { sayStopping, stopRequested } from '../stop-signal.ts';

interface Options extends GlobalOptions, LogOptions {
  bundle?: string;
  taskQueues?: string[];
  metrics?: string;
  deploymentName?: string;
  buildId?: string;
}

export function addWorker(program: Command): void {
  program
    .command('worker')
    .description("run the config's agents; SIGTERM lets the work in flight end first")
    .option('--bundle <file>', 'the file that `steadyhand bundle` wrote (default: bundle at start)', word)
    .option('--task-queues <names>', "serve only these (default: the conversations' queue and every tool's)", words)
    .option('--metrics <address>', 'serve Prometheus metrics there, for example 127.0.0.1:9464', word)
    .addOption(
      new Option('--deployment-name <name>', 'for worker versioning').env('TEMPORAL_DEPLOYMENT_NAME').argParser(word),
    )
    .addOption(new Option('--build-id <id>', 'for worker versioning').env('TEMPORAL_WORKER_BUILD_ID').argParser(word))
    .addOption(logLevelOption('info'))
    .action((_options, command: Command) => work(command.optsWithGlobals()));
}

async function work(options: Options): Promise<void> {
  const { deploymentName, buildId } = options;
  if (!deploymentName !== !buildId) throw usageError('Worker versioning needs both --deployment-name and --build-id.');
  const version = deploymentName && buildId ? { deploymentName, buildId } : undefined;
  const stop = stopRequested();
  const { config, directory, anthropic } = await loadConfig(options);
  const { prepareWorker, runUntil } = await import('../run-worker.ts');
  const { bundle: workflowBundle, taskQueues: only } = options;
  const worker = await prepareWorker(
    { ...config, directory, anthropic, temporal: temporalOptions(options), workflowBundle, taskQueues: only, version },
    options,
  );
  const { taskQueues } = worker;
  const agents = config.agents.map((agent) => agent.name);
  if (options.json) printJsonLine({ status: 'ready', agents, taskQueues });
  else print(`The worker is ready. Agents: ${agents.join(', ')}. Task queues: ${taskQueues.join(', ')}.`);
  await runUntil(worker, stop, () => sayStopping(options));
}
