import { type ChildProcess, fork, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, openSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import type { WorkerSettings, WorkerUsage } from './contenders/worker-process.ts';

export type Contender = 'steadyhand' | 'floor' | 'peer';

export interface WorkerProcess {
  /** From the start of the process until it began to poll. */
  readyMs: number;
  usage(): Promise<WorkerUsage>;
  stop(signal?: NodeJS.Signals): Promise<void>;
}

const beside = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

const PROGRAMS: Record<Contender, string> = {
  steadyhand: beside('contenders/steadyhand-worker.js'),
  floor: beside('contenders/floor-worker.js'),
  peer: beside('../peer/worker.js'),
};

/** Bundles, the workers' log and profiles. */
export const SCRATCH = beside('scratch');
rmSync(SCRATCH, { recursive: true, force: true });
mkdirSync(SCRATCH);
const log = openSync(`${SCRATCH}/workers.log`, 'a');

/** Every worker runs on the Node that runs this, so that none has a faster one. The peer needs 22. */
export const CONTENDERS: Contender[] =
  Number.parseInt(process.versions.node, 10) >= 22 ? ['steadyhand', 'floor', 'peer'] : ['steadyhand', 'floor'];

function launch(contender: Contender, args: string[], execArgv: string[] = []): ChildProcess {
  // An empty environment keeps real keys and addresses away from the workers.
  return fork(PROGRAMS[contender], args, { env: {}, execArgv, stdio: ['ignore', log, log, 'ipc'] });
}

const failed = (contender: Contender) => new Error(`The ${contender} worker failed. See ${SCRATCH}/workers.log.`);

const bundles: Partial<Record<Contender, Promise<string>>> = {};

async function buildBundle(contender: Contender): Promise<string> {
  const path = `${SCRATCH}/${contender}.js`;
  if (contender === 'peer' && !existsSync(beside('../peer/node_modules/.package-lock.json'))) {
    spawnSync('npm ci --ignore-scripts --no-audit --no-fund', {
      cwd: beside('../peer'),
      shell: true,
      stdio: 'inherit',
    });
  }
  const [code] = await once(launch(contender, ['bundle', path]), 'exit');
  if (code !== 0) throw failed(contender);
  return path;
}

export async function startWorker(
  contender: Contender,
  settings: Omit<WorkerSettings, 'bundlePath'>,
  profile: boolean,
): Promise<WorkerProcess> {
  bundles[contender] ??= buildBundle(contender);
  const bundlePath = await bundles[contender];
  const startedAt = performance.now();
  const flags = profile ? ['--cpu-prof', `--cpu-prof-dir=${SCRATCH}/${contender}-profiles`] : [];
  const child = launch(contender, ['work', JSON.stringify({ ...settings, bundlePath })], flags);
  const exited = once(child, 'exit');
  const nextMessage = () =>
    Promise.race([once(child, 'message'), exited.then(() => Promise.reject(failed(contender)))]);
  await nextMessage();
  return {
    readyMs: performance.now() - startedAt,
    async usage() {
      child.send('usage');
      return (await nextMessage())[0] as WorkerUsage;
    },
    // A profile is written only at an orderly exit.
    async stop(signal = profile ? 'SIGTERM' : 'SIGKILL') {
      child.kill(signal);
      await exited;
    },
  };
}
