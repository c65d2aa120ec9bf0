import { join, resolve } from 'node:path';
import type { Command } from 'commander';
import { usageError } from '../failure.ts';
import { loadConfig } from '../load-config.ts';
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

interface Ready {
  address: string;
  namespace: string;
  taskQueue: string;
  uiUrl?: string;
  url: string;
  dbFile: string;
  agents: string[];
}

const DEFAULT_PORT = 7233;

export function addDev(program: Command): void {
  program
    .command('dev')
    .description('run a Temporal server with its UI, a worker and the HTTP API, on this machine')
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
  const loaded = await loadConfig(options);
  const { config, directory, anthropic } = loaded;
  const [{ resolveSettings }, { startDevServer }, { prepareWorker, runUntil }, { startDevApi }] = await Promise.all([
    import('../../connection/settings.ts'),
    import('../../workers/dev-server.ts'),
    import('../run-worker.ts'),
    import('../dev-api.ts'),
  ]);
  const { namespace, taskQueue, connection } = resolveSettings({ temporal: temporalOptions(options) });
  const dbFile = resolve(options.db ?? join(directory, '.steadyhand', 'temporal.db'));
  const server = await startDevServer({
    port: options.port,
    uiPort: options.uiPort,
    dbFile,
    namespace,
    detached: true,
  });
  try {
    const { address, uiUrl } = server;
    const temporal = { address, namespace, taskQueue, tls: false };
    const httpPort = options.httpPort ?? (options.port === 0 ? 0 : HTTP_PORT);
    const api = await startDevApi(loaded, { port: httpPort, temporal, uiUrl, user: options.user });
    const worker = await prepareWorker({ ...config, directory, anthropic, temporal }, options);
    const ready = {
      address,
      namespace,
      taskQueue,
      uiUrl,
      url: api.url,
      dbFile,
      agents: config.agents.map(({ name }) => name),
    };
    announce(ready, options, connection.address);
    await runUntil(worker, stop, options);
    await api.close();
  } finally {
    await server.stop();
  }
}

function announce(ready: Ready, options: Options, usualAddress: string): void {
  if (options.json) {
    printJsonLine({ status: 'ready', ...ready });
    return;
  }
  const chat = [
    `steadyhand chat ${ready.agents[0]}`,
    usualAddress.replace('localhost', '127.0.0.1') !== ready.address && `--address ${ready.address}`,
    options.namespace && `--namespace ${shellWord(options.namespace)}`,
    options.taskQueue && `--task-queue ${shellWord(options.taskQueue)}`,
  ];
  const facts = table([
    ['Temporal', `${ready.address}, namespace ${ready.namespace}, task queue ${ready.taskQueue}`],
    ['Temporal UI', ready.uiUrl],
    ['HTTP API', ready.url],
    ['Chat', `${ready.url}/chat (development sign-ins)`],
    ['Inbox', `${ready.url}/inbox (development sign-ins)`],
    ['Database', ready.dbFile],
    ['Agents', ready.agents.join(', ')],
  ]);
  print(`${facts}\n\nReady. In another terminal, run: ${chat.filter(Boolean).join(' ')}`);
}
