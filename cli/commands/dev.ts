import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import type { Command } from 'commander';
import { ConfigProcess } from '../dev/config-process.ts';
import { startRelay } from '../dev/relay.ts';
import { runReloading } from '../dev/reloading.ts';
import { usageError } from '../failure.ts';
import { findConfig } from '../load-config.ts';
import { type GlobalOptions, type LogOptions, logLevelOption, port, temporalOptions, word } from '../options.ts';
import { print, printJsonLine, table } from '../output.ts';
import { sayStopping, stopRequested } from '../stop-signal.ts';
import { shellWord } from '../terminal-text.ts';
import { HTTP_PORT } from './serve.ts';

interface Options extends GlobalOptions, LogOptions {
  port: number;
  uiPort: number;
  httpPort?: number;
  user?: string;
  db?: string;
  scripted?: boolean;
}

interface Server {
  address: string;
  namespace: string;
  taskQueue: string;
  uiUrl?: string;
  dbFile: string;
  /** Where the record is. */
  record?: string;
}

interface Running {
  server: Server;
  /** Whether other commands and programs find the server without being told its address. */
  isDefaultAddress: boolean;
  /** Whether Temporal's database was there before. */
  hasHistory: boolean;
  stop: Promise<void>;
}

const DEFAULT_PORT = 7233;

export function addDev(program: Command): void {
  program
    .command('dev')
    .description('run a local Temporal server and its UI; with a config, also a worker, the HTTP API and the pages')
    .option('--port <port>', "Temporal's port; 0 takes any free one", port, DEFAULT_PORT)
    .option('--ui-port <port>', "the Temporal UI's port", port, 8233)
    .option('--user <id>', "the customer among the pages' development sign-ins (default: dev-customer)", word)
    .option('--http-port <port>', `the HTTP API's port (default: ${HTTP_PORT}, or any free one with --port 0)`, port)
    .option('--db <file>', 'the database (default: .steadyhand/temporal.db beside the config)', word)
    .option('--scripted', 'use the scripted model even if there is a key')
    .addOption(logLevelOption('warn'))
    .action((_options, command: Command) => dev(command.optsWithGlobals()));
}

async function dev(options: Options): Promise<void> {
  if (options.address !== undefined) {
    throw usageError('`dev` starts a server of its own. Choose its --port, or use `steadyhand worker --address`.');
  }
  const stop = stopRequested();
  const config = findConfig(options);
  const [{ resolveSettings }, { startDevServer }] = await Promise.all([
    import('../../temporal/settings.ts'),
    import('../../workers/dev-server.ts'),
  ]);
  const { namespace, taskQueue, connection } = resolveSettings({ temporal: temporalOptions(options) });
  const dbFile = resolve(options.db ?? join(config ? dirname(config) : '.', '.steadyhand', 'temporal.db'));
  const hasHistory = existsSync(dbFile);
  const started = await startDevServer({
    port: options.port,
    uiPort: options.uiPort,
    dbFile,
    namespace,
    detached: true,
  });
  const server = { address: started.address, namespace, taskQueue, uiUrl: started.uiUrl, dbFile };
  const running = {
    server,
    stop,
    hasHistory,
    isDefaultAddress: connection.address.replace('localhost', '127.0.0.1') === server.address,
  };
  try {
    await (config ? runAgents(config, running, options) : runServerAlone(running, options));
  } finally {
    await started.stop();
  }
}

const serverFacts = ({ address, namespace, taskQueue, uiUrl, dbFile, record }: Server) => [
  ['Temporal', `${address}, namespace ${namespace}, task queue ${taskQueue}`],
  ['Temporal UI', uiUrl],
  ['Database', dbFile],
  ['Record', record],
];

function runServerAlone({ server, stop, isDefaultAddress }: Running, { json }: Options): Promise<void> {
  const lines = [
    table(serverFacts(server)),
    '',
    `There is no steadyhand.config.ts in ${process.cwd()}, so only Temporal runs.`,
    'For a worker and the pages too, run `npx steadyhand init` or give --config, and start again.',
    '',
    `Ready. Run your own worker in another terminal${isDefaultAddress ? '' : `, with TEMPORAL_ADDRESS=${server.address}`}.`,
  ];
  if (json) printJsonLine({ status: 'ready', ...server, agents: [] });
  else print(lines.join('\n'));
  return stop;
}

/** Built once, and kept for every reload. */
async function bundleFile(dbFile: string): Promise<string> {
  if (process.env.STEADYHAND_WORKFLOW_BUNDLE) return process.env.STEADYHAND_WORKFLOW_BUNDLE;
  const { buildWorkflowBundle } = await import('../../workers/bundle.ts');
  await writeFile(`${dbFile}.bundle`, await buildWorkflowBundle());
  return `${dbFile}.bundle`;
}

async function runAgents(config: string, running: Running, options: Options): Promise<void> {
  const { server, hasHistory, stop } = running;
  const { address, namespace, taskQueue, uiUrl, dbFile } = server;
  const temporal = { address, namespace, taskQueue, tls: false } as const;
  const relay = await startRelay(options.httpPort ?? (options.port === 0 ? 0 : HTTP_PORT));
  const first = new ConfigProcess();
  const workflowBundle = await bundleFile(dbFile);
  await runReloading({
    assignment: { options: { ...options, config }, temporal, uiUrl, workflowBundle, hasHistory },
    relay,
    first,
    stop,
    onReady({ isFirst, record, agents, scripted, refreshed }) {
      if (isFirst)
        announce({ ...running, server: { ...server, record } }, { url: relay.url, agents, scripted }, options);
      else announceReload({ agents, scripted, refreshed }, options);
    },
    onStopping: () => sayStopping(options),
  }).finally(relay.close);
}

function announceReload(facts: { agents: string[]; scripted: boolean; refreshed: number }, { json }: Options): void {
  const { agents, scripted, refreshed } = facts;
  const open = refreshed === 1 ? '1 open conversation gets' : `${refreshed} open conversations get`;
  const sentences = [
    `Reloaded ${agents.join(', ')}${scripted ? ', on the scripted model' : ''}.`,
    refreshed > 0 && `${open} the current prompt and tools from the next turn on.`,
  ];
  if (json) printJsonLine({ status: 'reloaded', ...facts });
  else print(sentences.filter(Boolean).join(' '));
}

function announce(
  { server, isDefaultAddress }: Running,
  { url, agents, scripted }: { url: string; agents: string[]; scripted: boolean },
  options: Options,
): void {
  if (options.json) {
    printJsonLine({ status: 'ready', ...server, url, agents, scripted });
    return;
  }
  const chat = [
    `npx steadyhand chat ${agents[0]}`,
    !isDefaultAddress && `--address ${server.address}`,
    options.namespace && `--namespace ${shellWord(options.namespace)}`,
    options.taskQueue && `--task-queue ${shellWord(options.taskQueue)}`,
  ];
  const toLeaveScripted = options.scripted
    ? 'For Claude, leave out --scripted.'
    : 'For Claude, put ANTHROPIC_API_KEY in .env.';
  const facts = table([
    ...serverFacts(server),
    ['HTTP API', url],
    ['Chat', `${url}/chat (development sign-ins)`],
    ['Inbox', `${url}/inbox (development sign-ins)`],
    ['Agents', `${agents.join(', ')} (reloaded when you save)`],
    ['Model', scripted ? `SCRIPTED, not Claude: it calls the tools that you name. ${toLeaveScripted}` : undefined],
  ]);
  print(`${facts}\n\nReady. In another terminal, run: ${chat.filter(Boolean).join(' ')}`);
}
