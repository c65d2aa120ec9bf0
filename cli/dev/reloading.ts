import { dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../failure.ts';
import { warn } from '../output.ts';
import { ConfigProcess } from './config-process.ts';
import { FileWatch } from './file-watch.ts';
import type { Assignment, Fingerprints, Loaded } from './messages.ts';
import type { Relay } from './relay.ts';

interface Reloading {
  assignment: Omit<Assignment, 'isFirst'>;
  relay: Relay;
  /** A process that has been started ahead of time. */
  first: ConfigProcess;
  stop: Promise<void>;
  /** `refreshed` counts the open conversations that were moved to a new prompt or new tools. */
  onReady(version: Loaded & { isFirst: boolean; refreshed: number }): void;
  onStopping(): void;
}

interface Version {
  process: ConfigProcess;
  files: Set<string>;
}

/** The old process has this long to end before the reload is announced. A write in flight may take longer. */
const HANDOVER_MS = 3_000;
const BESIDE_CONFIG = ['package.json', 'tsconfig.json', 'steadyhand.lock.json'];

/** Runs the config until `stop`, and replaces it with each saved version that loads. Throws if the first does not. */
export async function runReloading({ assignment, relay, first, stop, onReady, onStopping }: Reloading): Promise<void> {
  const { options } = assignment;
  const always = [options.config, resolve('.env'), ...BESIDE_CONFIG.map((name) => join(dirname(options.config), name))];
  const watch = new FileWatch();
  const finishing: Promise<unknown>[] = [];
  let [spare, isFirst, isStopping] = [first, true, false];
  let running: Version | undefined;
  let latest: Version | undefined;
  let known: Fingerprints = {};
  const stopped = stop.then(() => {
    isStopping = true;
  });

  /** Undefined if the version is broken, or `cancelled` comes first. */
  async function load(version: Version, cancelled: Promise<void>): Promise<Loaded | undefined> {
    const since = Date.now();
    const onFiles = (files: string[]) => {
      for (const file of files) version.files.add(file);
      watch.set([...(running?.files ?? []), ...(latest?.files ?? [])], since);
    };
    onFiles(always);
    try {
      return (await Promise.race([version.process.load({ ...assignment, isFirst }, onFiles), cancelled])) ?? undefined;
    } catch (error) {
      if (isStopping) return undefined;
      if (isFirst) throw error;
      const state = running ? 'The last version that worked is still running.' : 'Nothing runs until it is fixed.';
      warn('reload_failed', `Not reloaded. ${messageOf(error)}\n${state}`, options);
      return undefined;
    }
  }

  async function switchTo(version: Version, loaded: Loaded): Promise<void> {
    const old = running?.process;
    running = version;
    void version.process.ended.then(({ message }) => {
      if (running !== version || isStopping) return;
      running = undefined;
      warn('agents_stopped', `${message} Save the config to start it again.`, options);
    });
    relay.forwardTo(loaded.port);
    const oldStopped = old?.stop();
    version.process.run();
    if (old) {
      finishing.push(old.ended);
      // The old worker must take no more turns, or it would answer the refresh with the old prompt.
      await Promise.race([oldStopped, stopped]);
      await Promise.race([old.ended, sleep(HANDOVER_MS), stopped]);
    }
    const result = await Promise.race([version.process.refresh(known), stopped]);
    if (!result) return;
    known = result.fingerprints;
    onReady({ ...loaded, isFirst, refreshed: result.conversations });
    isFirst = false;
  }

  try {
    while (!isStopping) {
      latest = { process: spare, files: new Set() };
      const savedOrStopped = Promise.race([watch.nextChange(), stopped]);
      const loaded = await load(latest, savedOrStopped);
      if (loaded) await switchTo(latest, loaded);
      else latest.process.kill();
      spare = new ConfigProcess();
      await savedOrStopped;
    }
  } finally {
    watch.close();
    spare.kill();
  }
  onStopping();
  await Promise.all([running?.process.stop(), running?.process.ended, ...finishing]);
}
