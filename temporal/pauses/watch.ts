import { PAUSE_TAKES_MS } from '../../contract/pauses.ts';
import type { TemporalAccess } from '../requests.ts';
import type { Head } from './changes.ts';
import { openRegister, type Register, readRegister } from './register.ts';

const READ_EVERY_MS = 2_000;
/** Short of the promise, to leave time between a check and the start of its call. */
const TRUSTED_MS = PAUSE_TAKES_MS - 500;

/** A worker's copy of the active pauses. It is read in the background, so that a call only looks at memory. */
export class PauseWatch {
  readonly #onAdded: (pause: Head) => void;
  #temporal?: TemporalAccess;
  #timer?: NodeJS.Timeout;
  #register?: Register;
  #active: Head[] = [];
  /** When the last read that succeeded was begun. Its answer may be as old as that. */
  #askedAt = Number.NEGATIVE_INFINITY;
  #reading?: Promise<void>;

  constructor(onAdded: (pause: Head) => void = () => undefined) {
    this.#onAdded = onAdded;
  }

  start(temporal: TemporalAccess): void {
    this.#temporal = temporal;
    // A failure shows when a call needs the pauses and they are too old.
    const read = () => void this.#read().catch(() => undefined);
    this.#timer = setInterval(read, READ_EVERY_MS).unref();
    read();
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  /** The active pauses, or undefined if this copy is too old to go by. */
  get active(): Head[] | undefined {
    return performance.now() - this.#askedAt < TRUSTED_MS ? this.#active : undefined;
  }

  /** Resolves once the copy has every change that was stored before this call. */
  async refresh(): Promise<void> {
    await this.#reading?.catch(() => undefined);
    await this.#read();
  }

  #read(): Promise<void> {
    this.#reading ??= this.#readNow().finally(() => {
      this.#reading = undefined;
    });
    return this.#reading;
  }

  async #readNow(): Promise<void> {
    const temporal = this.#temporal;
    if (!temporal) throw new Error('The worker is not running.');
    const askedAt = performance.now();
    const register = await readRegister(temporal, this.#register);
    const before = new Set(this.#active.map(({ id }) => id));
    this.#register = register;
    this.#active = register.pauses.flatMap(({ added, lifted }) => (lifted ? [] : added.head));
    this.#askedAt = askedAt;
    for (const pause of this.#active) if (!before.has(pause.id)) this.#onAdded(pause);
    // Retention would remove a register that somebody terminated. If this fails, the next read tries again.
    if (!register.run?.open && this.#active.length > 0) await openRegister(temporal, register).catch(() => undefined);
  }
}
