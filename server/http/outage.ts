const DEADLINE_MS = 3_000;
export const OUTAGE_PAUSE_MS = 5_000;

/** Guards a use of the record that the server can do without. While that fails, one caller in five seconds tries it. */
export class OutageGuard {
  readonly #onError: (error: unknown) => void;
  readonly #consequence: string;
  #retryAt: number | undefined;

  /** `consequence` tells operators what the server does meanwhile. They are told once for each outage. */
  constructor(onError: (error: unknown) => void, consequence: string) {
    this.#onError = onError;
    this.#consequence = consequence;
  }

  /** Gives undefined if the work failed, took too long or was not tried. */
  async attempt<T>(work: () => Promise<T>): Promise<T | undefined> {
    if (this.#retryAt !== undefined) {
      if (performance.now() < this.#retryAt) return undefined;
      this.#retryAt = performance.now() + OUTAGE_PAUSE_MS;
    }
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<never>((_, reject) => {
      timer = setTimeout(() => reject(new Error(`It gave no answer within ${DEADLINE_MS} ms.`)), DEADLINE_MS);
    });
    try {
      const result = await Promise.race([work(), late]);
      this.#retryAt = undefined;
      return result;
    } catch (cause) {
      const isNew = this.#retryAt === undefined;
      this.#retryAt = performance.now() + OUTAGE_PAUSE_MS;
      if (isNew) this.#onError(new Error(`The record cannot be used for now, so ${this.#consequence}.`, { cause }));
      return undefined;
    } finally {
      clearTimeout(timer);
    }
  }
}
