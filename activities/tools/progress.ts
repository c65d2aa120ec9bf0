import { setTimeout as sleep } from 'node:timers/promises';
import { SIZES } from '../../contract/sizes.ts';

const EVERY_MS = 1_000;
/** Each report is an event in the history, so a tool that never stops reporting is slowed down. */
const LATER_EVERY_MS = 60_000;
/** The call's own result must not be held up until its attempt times out. */
const FLUSH_MS = 500;

/** Sends a tool's reports of progress one at a time. Of those that come too fast, the latest counts. */
export class ProgressReporter {
  #latest: string | undefined;
  #sending: Promise<void> | undefined;
  #sent = 0;
  readonly #ended = new AbortController();
  readonly #send: (text: string) => Promise<void>;

  /** `send` must not throw. */
  constructor(send: (text: string) => Promise<void>) {
    this.#send = send;
  }

  report(text: string): void {
    if (this.#ended.signal.aborted) return;
    this.#latest = text;
    this.#sending ??= this.#sendAll();
  }

  /** Sends what is left, so that it is in the log ahead of the result. */
  async end(): Promise<void> {
    this.#ended.abort();
    await Promise.race([this.#sending, sleep(FLUSH_MS, undefined, { ref: false })]);
  }

  async #sendAll(): Promise<void> {
    for (let text = this.#latest; text !== undefined; text = this.#latest) {
      this.#latest = undefined;
      await this.#send(text);
      const pause = ++this.#sent < SIZES.progressEvents ? EVERY_MS : LATER_EVERY_MS;
      await sleep(pause, undefined, { signal: this.#ended.signal }).catch(() => undefined);
    }
    this.#sending = undefined;
  }
}
