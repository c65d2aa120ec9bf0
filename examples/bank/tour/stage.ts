import { fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { startDevServer } from 'steadyhand/testing';
import type { Bank } from '../backend/bank.ts';

export interface WorkerProcess {
  pid: number | undefined;
  /** Sends SIGKILL, and resolves once the process is gone. */
  kill(): Promise<void>;
}

export interface Stage {
  address: string;
  uiUrl: string | undefined;
  startWorker(): Promise<WorkerProcess>;
  close(): Promise<void>;
}

const WORKER = fileURLToPath(new URL('worker.ts', import.meta.url));
// A file that does not exist, named so that the user's own Temporal profile is not read.
const NO_PROFILE = fileURLToPath(new URL('no-profile.toml', import.meta.url));
const JITI = fileURLToPath(new URL('lib/jiti-cli.mjs', import.meta.resolve('jiti/package.json')));

export function forgetVariables(prefix: string): void {
  for (const name of Object.keys(process.env)) if (name.startsWith(prefix)) delete process.env[name];
}

async function startWorker(started: WorkerProcess[]): Promise<WorkerProcess> {
  const child = fork(JITI, [WORKER], { stdio: ['ignore', 'inherit', 'inherit', 'ipc'] });
  const exited = once(child, 'exit');
  const worker = {
    pid: child.pid,
    async kill() {
      child.kill('SIGKILL');
      await exited;
    },
  };
  started.push(worker);
  const [first] = await Promise.race([once(child, 'message'), exited]);
  if (first !== 'ready') throw new Error('The worker did not start. The cause is above.');
  return worker;
}

/** Starts a Temporal server, and points this process and its children at that server and the bank, and nowhere else. */
export async function setStage(bank: Bank): Promise<Stage> {
  forgetVariables('TEMPORAL_');
  const server = await startDevServer({ ui: true });
  Object.assign(process.env, bank.settings, { TEMPORAL_ADDRESS: server.address, TEMPORAL_CONFIG_FILE: NO_PROFILE });
  const workers: WorkerProcess[] = [];
  return {
    address: server.address,
    uiUrl: server.uiUrl,
    startWorker: () => startWorker(workers),
    async close() {
      await Promise.all(workers.map((worker) => worker.kill()));
      await server.stop();
    },
  };
}
