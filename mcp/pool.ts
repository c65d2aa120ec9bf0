import type { Connection } from './connection.ts';

export interface Lease {
  connection: Connection;
  /** The connection was opened for an earlier call, so the server may have restarted since. */
  reused: boolean;
  /** A broken connection is given to no later call, and closes once the calls that share it have ended. */
  release(outcome?: { broken: boolean }): void;
}

interface Entry {
  key: string;
  connection: Connection;
  leases: number;
  timer?: NodeJS.Timeout;
}

/** Keeps one connection for each key. A connection is never closed while a call uses it. */
export class Pool {
  readonly #current = new Map<string, Entry>();
  /** Oldest first. */
  readonly #idle = new Set<Entry>();
  readonly #closing = new Set<Promise<void>>();
  readonly #limits: { idleMs: number; maxIdle: number };

  constructor(limits: { idleMs: number; maxIdle: number }) {
    this.#limits = limits;
  }

  lease(key: string, open: () => Connection): Lease {
    const known = this.#current.get(key);
    const entry = known ?? { key, connection: open(), leases: 0 };
    this.#current.set(key, entry);
    this.#idle.delete(entry);
    clearTimeout(entry.timer);
    entry.leases++;
    return {
      connection: entry.connection,
      reused: known !== undefined,
      release: (outcome) => {
        entry.leases--;
        if (outcome?.broken || this.#current.get(key) !== entry) this.#retire(entry);
        else if (entry.leases === 0) this.#markIdle(entry);
      },
    };
  }

  /** The pool can be used again afterwards, as by the next worker in this process. */
  async close(): Promise<void> {
    for (const entry of this.#current.values()) this.#retire(entry);
    await Promise.all(this.#closing);
  }

  #markIdle(entry: Entry): void {
    entry.timer = setTimeout(() => this.#retire(entry), this.#limits.idleMs).unref();
    const [oldest] = this.#idle.add(entry);
    if (oldest && this.#idle.size > this.#limits.maxIdle) this.#retire(oldest);
  }

  #retire(entry: Entry): void {
    if (this.#current.get(entry.key) === entry) this.#current.delete(entry.key);
    if (entry.leases > 0) return;
    this.#idle.delete(entry);
    clearTimeout(entry.timer);
    const closing = entry.connection.close().finally(() => this.#closing.delete(closing));
    this.#closing.add(closing);
  }
}
