import type { ModelRetryEvent } from './events.ts';

/** One failed request that the next makes good is not worth a word to anyone. */
const WORTH_TELLING_MS = 4_000;

/** Tells from the looks at a conversation's pending request whether the model is in lasting trouble. */
export class ModelRetries {
  current: ModelRetryEvent | undefined;
  #failingSince: number | undefined;

  /** Returns whether there is something new to tell. */
  take({ turnId, attempt, isWriting }: { turnId: string; attempt: number; isWriting: boolean }, now: number): boolean {
    if (attempt === 1) this.clear();
    else this.#failingSince ??= now;
    if (isWriting) this.current = undefined;
    const hasLasted = this.#failingSince !== undefined && now - this.#failingSince >= WORTH_TELLING_MS;
    if (isWriting || !hasLasted || this.current?.attempt === attempt) return false;
    this.current = { type: 'model_retried', turnId, attempt };
    return true;
  }

  clear(): void {
    this.current = this.#failingSince = undefined;
  }
}
