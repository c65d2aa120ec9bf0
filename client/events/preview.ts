import type { LossyEvent } from './events.ts';

/** A reply's words so far. `id` changes when the reply starts over; a stored reply has none. */
export interface ReplyText {
  turnId: string;
  id?: string;
  text: string;
  thinking: string;
}

/** What one viewer has been shown of the reply being written. */
export class Preview {
  #shown: ReplyText | undefined;

  /** The events that take the viewer from what it has to `next`. */
  *moveTo(next: ReplyText | undefined): Generator<LossyEvent> {
    const shown = this.#shown;
    this.#shown = next;
    const continues =
      shown &&
      next &&
      (next.id ?? shown.id) === shown.id &&
      next.text.startsWith(shown.text) &&
      next.thinking.startsWith(shown.thinking);
    if (!continues && (shown?.text || shown?.thinking)) yield { type: 'reset', turnId: shown.turnId };
    if (!next) return;
    for (const type of ['thinking', 'text'] as const) {
      const delta = next[type].slice(continues ? shown[type].length : 0);
      if (delta) yield { type, turnId: next.turnId, delta };
    }
  }

  /** Brings the viewer to the stored reply, after which there is no partial text. */
  *finish(stored: ReplyText): Generator<LossyEvent> {
    yield* this.moveTo(stored);
    this.#shown = undefined;
  }
}
