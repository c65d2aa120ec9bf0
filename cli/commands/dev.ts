import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Command } from 'commander';
import { usageError } from '../failure.ts';
import { findConfig, type LoadedConfig, loadConfig } from '../load-config.ts';
import { type GlobalOptions, type LogOptions, logLevelOption, port, temporalOptions, word } from '../options.ts';
import { print, printJsonLine, table } from '../output.ts';
import { stopRequested } from '../stop-signal.ts';
import { shellWord } from '../terminal-text.ts';
import { HTTP_PORT } from './serve.ts';

interface Options extends GlobalOptions, LogOptions {
  port: number;
  uiPort: number;
  httpPort?: number;
  user?: string;
  db?: string;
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
    .addOption(logLevelOption('warn'))
    .action((_options, command: Command) => dev(command.optsWithGlobals()));
}

async function dev(options: Options): Promise<void> {
  if (options.address !== undefined) {
    throw usageError('`dev` starts a server of its own. Choose its --port, or use `steadyhand worker --address`.');
  }
  const stop = stopRequested();
  const loaded = findConfig(options) ? await loadConfig(options) : undefined;
  const [{ resolveSettings }, { startDevServer }] = await Promise.all([
    import('../../temporal/settings.ts'),
    import('../../workers/dev-server.ts'),
  ]);
  const { namespace, taskQueue, connection } = resolveSettings({ temporal: temporalOptions(options) });
  const dbFile = resolve(options.db ?? join(loaded?.directory ?? '.', '.steadyhand', 'temporal.db'));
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
    await (loaded ? runAgents(loaded, running, options) : runServerAlone(running, options));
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

async function runAgents(loaded: LoadedConfig, running: Running, options: Options): Promise<void> {
  const [{ prepareWorker, runUntil }, { startDevApi }, { devRecord, fillDevRecord }] = await Promise.all([
    import('../run-worker.ts'),
    import('../dev-api.ts'),
    import('../dev-record.ts'),
  ]);
  const { directory, anthropic } = loaded;
  const { record, isNew } = await devRecord(loaded, options);
  const config = { ...loaded.config, record: record ?? false } as const;
  const { address, namespace, taskQueue, uiUrl } = running.server;
  const temporal = { address, namespace, taskQueue, tls: false };
  const httpPort = options.httpPort ?? (options.port === 0 ? 0 : HTTP_PORT);
  const api = await startDevApi({ ...loaded, config }, { port: httpPort, temporal, uiUrl, user: options.user });
  const worker = await prepareWorker({ ...config, directory, anthropic, temporal }, options);
  const server = { ...running.server, record: record?.location };
  announce({ ...running, server }, { url: api.url, agents: config.agents.map(({ name }) => name) }, options);
  if (record && isNew && running.hasHistory) void fillDevRecord(record, temporal, options);
  await runUntil(worker, running.stop, options);
  await api.close();
  await record?.close();
}

function announce(
  { server, isDefaultAddress }: Running,
  { url, agents }: { url: string; agents: string[] },
  options: Options,
): void {
  if (options.json) {
    printJsonLine({ status: 'ready', ...server, url, agents });
    return;
  }
  const chat = [
    `npx steadyhand chat ${agents[0]}`,
    !isDefaultAddress && `--address ${server.address}`,
    options.namespace && `--namespace ${shellWord(options.namespace)}`,
    options.taskQueue && `--task-queue ${shellWord(options.taskQueue)}`,
  ];
  const facts = table([
    ...serverFacts(server),
    ['HTTP API', url],
    ['Chat', `${url}/chat (development sign-ins)`],
    ['Inbox', `${url}/inbox (development sign-ins)`],
    ['Agents', agents.join(', ')],
  ]);
  print(`${facts}\n\nReady. In another terminal, run: ${chat.filter(Boolean).join(' ')}`);
}
