import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { openSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type DevServer, startDevServer } from 'steadyhand/testing';
import { Dice } from './dice.ts';
import { RELEASES } from './releases.ts';
import { noteCrash, pause, type Run } from './run.ts';

export interface WorkerSettings {
  address: string;
  backendUrl: string;
  modelUrl: string;
  encryptionKeys: string;
  workflowBundle: string;
  recordUrl?: string;
  release: number;
  /** The guards that are broken on purpose. */
  broken: string[];
}

const JITI = join(dirname(createRequire(import.meta.url).resolve('jiti/package.json')), 'lib/jiti-cli.mjs');
const WORKER = fileURLToPath(new URL('worker.ts', import.meta.url));
const OUTAGES = ['both workers', 'server', 'worker', 'worker', 'worker', 'worker'] as const;

/** The server reads its queues in batches, as it does by default. That costs a little time and saves CPU. */
const BATCHING = Object.fromEntries(
  ['transfer', 'timer', 'visibility'].map((queue) => [`history.${queue}ProcessorMaxPollRPS`, 10]),
);

async function kill(child: ChildProcess): Promise<void> {
  if (child.exitCode === null && child.signalCode === null && child.kill('SIGKILL')) await once(child, 'exit');
}

/** A Temporal server on a database file, and two worker processes. */
export class Cluster {
  readonly #run: Run;
  readonly #folder: string;
  readonly #log: number;
  readonly #workers: ChildProcess[] = [];
  #server: Promise<DevServer> | undefined;
  #settings: WorkerSettings | undefined;

  constructor(run: Run, folder: string) {
    this.#run = run;
    this.#folder = folder;
    this.#log = openSync(join(folder, 'workers.log'), 'a');
  }

  async start(settings: Omit<WorkerSettings, 'address' | 'release'>): Promise<string> {
    const { address } = await this.#startServer();
    this.#settings = { ...settings, address, release: 0 };
    await Promise.all([this.#startWorker(0), this.#startWorker(1)]);
    return address;
  }

  /** Outages follow progress and not the clock, so a slow machine gets as many as a fast one. */
  async causeOutages(finished: () => number): Promise<void> {
    const run = this.#run;
    const dice = new Dice(run.seed, 'outages');
    for (const [index, after] of run.plan.outages.entries()) {
      while (finished() < after) await pause(run, 50);
      await pause(run, dice.below(500));
      const outage = OUTAGES[index % OUTAGES.length];
      if (outage === 'server') await this.#restartServer();
      else await this.#deploy(outage === 'worker' ? [dice.below(2)] : [0, 1]);
    }
  }

  /** Call it after the run's signal has aborted, so that nothing starts again. */
  async stop(): Promise<void> {
    const server = this.#server?.then(({ stop }) => stop());
    await Promise.allSettled([...this.#workers.map(kill), server]);
  }

  #startServer(port?: number): Promise<DevServer> {
    this.#run.signal.throwIfAborted();
    this.#server = startDevServer({
      port,
      dbFile: join(this.#folder, 'temporal.db'),
      detached: true,
      dynamicConfig: BATCHING,
    });
    return this.#server;
  }

  async #restartServer(): Promise<void> {
    const { address, stop } = await (this.#server as Promise<DevServer>);
    await stop();
    this.#run.tally.add('outage: server killed and restarted');
    await this.#startServer(Number(address.split(':')[1]));
  }

  /** A worker that is not replaced keeps its release, so two releases often serve one conversation. */
  async #deploy(slots: number[]): Promise<void> {
    const settings = this.#settings as WorkerSettings;
    settings.release = (settings.release + 1) % RELEASES.length;
    await Promise.all(slots.map((slot) => this.#replaceWorker(slot)));
    this.#run.record.deploys.push({ kind: 'deploy', release: settings.release });
  }

  async #replaceWorker(slot: number): Promise<void> {
    await kill(this.#workers[slot] as ChildProcess);
    this.#run.tally.add('outage: worker killed');
    await this.#startWorker(slot);
  }

  #startWorker(slot: number): Promise<unknown> {
    this.#run.signal.throwIfAborted();
    const child = fork(JITI, [WORKER], {
      env: { ...process.env, SOAK_WORKER: JSON.stringify(this.#settings) },
      stdio: ['ignore', this.#log, this.#log, 'ipc'],
    });
    this.#workers[slot] = child;
    return new Promise((ready, fail) => {
      child.once('message', ready).once('exit', (code, signal) => {
        if (!child.killed) noteCrash(this.#run, 'A worker ended unasked', signal ?? code);
        fail(new Error('A worker did not start. See workers.log.'));
      });
    });
  }
}
