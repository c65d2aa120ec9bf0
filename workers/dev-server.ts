import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { type AddressInfo, createServer } from 'node:net';
import { dirname, resolve } from 'node:path';
import { findTemporalCli } from './temporal-cli.ts';

export interface DevServerOptions {
  /** Default: any free port. */
  port?: number;
  /** Serves Temporal's web UI. Default: only if `uiPort` is given. */
  ui?: boolean;
  /** Default: any free port. */
  uiPort?: number;
  /** Serves the server's Prometheus metrics at `/metrics` on this port. */
  metricsPort?: number;
  /** A SQLite file that keeps workflows across restarts. Default: memory only. */
  dbFile?: string;
  /** Lifts the dev server's pacing and rate limits. Default: true. */
  tuned?: boolean;
  /** Default: "default". */
  namespace?: string;
  /** Keeps the terminal's Ctrl-C from the server, so that workers can drain first. It still ends with this process. */
  detached?: boolean;
  /** @internal More of Temporal's dynamic config, for tests of its limits. */
  dynamicConfig?: Record<string, unknown>;
}

/** A running Temporal dev server. */
export interface DevServer {
  address: string;
  namespace: string;
  uiUrl?: string;
  /** Resolves once the process has ended, so its ports and its file are free. */
  stop(): Promise<void>;
}

const HOST = '127.0.0.1';
const START_TIMEOUT_MS = 60_000;
const MAX_STARTS = 4;

// An embedded server has no business calling out to look for updates.
const ALWAYS = { 'frontend.enableServerVersionCheck': false };

const TUNED = {
  // Each queue is polled 20 times a second by default, which is most of a round's latency.
  'history.transferProcessorMaxPollRPS': 1000,
  'history.timerProcessorMaxPollRPS': 1000,
  'history.visibilityProcessorMaxPollRPS': 1000,
  // Otherwise no timer fires in less than a second.
  'history.timerProcessorMaxTimeShift': '10ms',
  // Otherwise a run that continues as new within a second waits out that second.
  'history.workflowIdReuseMinimalInterval': '0s',
  // Otherwise deleting a workflow that has just closed waits for these half-minute checkpoints.
  'history.transferProcessorUpdateAckInterval': '500ms',
  'history.visibilityProcessorUpdateAckInterval': '500ms',
  'system.enableActivityEagerExecution': true,
  'matching.enableFairness': true,
  'frontend.rps': 100_000,
  'frontend.namespaceRPS': 100_000,
  'frontend.namespaceRPS.visibility': 10_000,
  'system.forceSearchAttributesCacheRefreshOnRead': true,
};

/** Starts Temporal's dev server on loopback. It is spawned directly, as the SDK's launcher prints to our stdout. */
export async function startDevServer(options: DevServerOptions = {}): Promise<DevServer> {
  for (let starts = 1; ; starts++) {
    try {
      return await startOnce(options);
    } catch (error) {
      // A port that was free can be taken before the server listens on it.
      if (starts === MAX_STARTS || !String(error).includes(': bind: ')) throw error;
    }
  }
}

async function startOnce(options: DevServerOptions): Promise<DevServer> {
  const { dbFile, tuned = true, detached = false, namespace = 'default', ui = options.uiPort !== undefined } = options;
  const cli = await findTemporalCli();
  const port = await freePort(options.port);
  const uiPort = ui ? await freePort(options.uiPort) : undefined;
  if (dbFile) await mkdir(dirname(dbFile), { recursive: true });

  const stop = await launch({ cli, port, detached }, [
    ...['server', 'start-dev', `--ip=${HOST}`, `--port=${port}`, `--namespace=${namespace}`, '--log-level=error'],
    uiPort ? `--ui-port=${uiPort}` : '--headless',
    ...(options.metricsPort ? [`--metrics-port=${await freePort(options.metricsPort)}`] : []),
    ...(dbFile ? [`--db-filename=${resolve(dbFile)}`, '--sqlite-pragma=journal_mode=WAL'] : []),
    ...Object.entries({ ...ALWAYS, ...(tuned && TUNED), ...options.dynamicConfig }).map(
      ([key, value]) => `--dynamic-config-value=${key}=${JSON.stringify(value)}`,
    ),
  ]);
  return { address: `${HOST}:${port}`, namespace, ...(uiPort && { uiUrl: `http://${HOST}:${uiPort}` }), stop };
}

/** Ends a detached child even when this process is killed outright: the watcher's stdin then closes. */
function tieToThisProcess(child: ChildProcess): void {
  const script = `process.stdin.resume().on('close', () => process.kill(${child.pid}, 'SIGKILL'))`;
  const watcher = spawn(process.execPath, ['-e', script], { detached: true, stdio: ['pipe', 'ignore', 'ignore'] });
  child.once('close', () => watcher.kill('SIGKILL'));
}

async function launch(
  { cli, port, detached }: { cli: string; port: number; detached: boolean },
  args: string[],
): Promise<() => Promise<void>> {
  const child = spawn(cli, args, { detached, stdio: ['ignore', 'pipe', 'pipe'] });
  if (detached) tieToThisProcess(child);
  // A graceful stop waits for long polls, and the write-ahead log already holds everything acknowledged.
  const kill = () => child.kill('SIGKILL');
  process.once('exit', kill);
  const ended = new Promise<void>((done) => child.once('close', () => done())).then(() => {
    process.off('exit', kill);
  });
  const stop = () => {
    kill();
    return ended;
  };

  let banner = '';
  let log = '';
  let timer: NodeJS.Timeout | undefined;
  const keepLog = (chunk: Buffer) => {
    log += chunk;
  };
  // The UI's server reports its failures on stdout.
  const outputs = [child.stdout, child.stderr];
  for (const output of outputs) output.on('data', keepLog);
  const failure = await new Promise<string | undefined>((settle) => {
    // The CLI prints its address once every service is up.
    child.stdout.on('data', (chunk) => {
      banner = (banner + chunk).slice(-2000);
      if (banner.includes(`:${port}`)) settle(undefined);
    });
    child.on('error', (error) => settle(error.message));
    child.once('close', (code, signal) => settle(`it exited with ${signal ?? `code ${code}`}`));
    timer = setTimeout(settle, START_TIMEOUT_MS, `it was not ready after ${START_TIMEOUT_MS / 1000} s`);
  });
  clearTimeout(timer);
  for (const output of outputs) output.off('data', keepLog).resume();
  if (failure === undefined) return stop;
  await stop();
  // After a panic the cause comes first, and Go's stack trace would push it out.
  const said = log.replace(/^goroutine \d.*/ms, '').slice(-2000);
  throw new Error(`The Temporal dev server (${cli}) did not start: ${failure}.\n${said}`.trim());
}

async function freePort(wanted = 0): Promise<number> {
  const probe = createServer().listen(wanted, HOST);
  try {
    await once(probe, 'listening');
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw cause;
    throw new Error(`Port ${wanted} is in use. Stop the program that listens there, or choose another port.`, {
      cause,
    });
  }
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  return port;
}
