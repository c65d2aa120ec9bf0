import { type Stats, statSync } from 'node:fs';

const POLL_MS = 150;

function statOf(file: string): Stats | undefined {
  try {
    return statSync(file, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

const stateOf = (stats?: Stats): string =>
  stats?.isFile() ? `${stats.ino} ${stats.size} ${stats.mtimeMs}` : 'missing';

/**
 * Watches files that need not exist yet. It polls, because change events are lost on mounted folders and when an editor
 * saves by renaming.
 */
export class FileWatch {
  #states = new Map<string, string>();
  #isChanged = false;
  #notify?: () => void;
  readonly #timer = setInterval(() => this.#poll(), POLL_MS);

  /** A file that is new to the watch counts as changed if it was written after `since`, when it may have been read. */
  set(files: string[], since: number): void {
    const firstState = (file: string) => {
      const stats = statOf(file);
      if (stats?.isFile() && stats.mtimeMs > since + 1 && stats.mtimeMs <= Date.now() + 1) this.#isChanged = true;
      return stateOf(stats);
    };
    this.#states = new Map(files.map((file) => [file, this.#states.get(file) ?? firstState(file)]));
  }

  /** Resolves once files have changed and are still again, so that saving several at once counts as one change. */
  nextChange(): Promise<void> {
    return new Promise((resolve) => {
      this.#notify = resolve;
    });
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #poll(): void {
    let isStill = true;
    for (const [file, before] of this.#states) {
      const state = stateOf(statOf(file));
      this.#states.set(file, state);
      if (state !== before) [isStill, this.#isChanged] = [false, true];
    }
    if (!isStill || !this.#isChanged || !this.#notify) return;
    this.#notify();
    [this.#isChanged, this.#notify] = [false, undefined];
  }
}
