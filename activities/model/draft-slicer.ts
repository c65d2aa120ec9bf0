import type { DraftPiece, PlacedDraft } from '../../contract/drafts.ts';

/** What may be spent on sending a draft whole, in characters. It bounds both the bytes and a late viewer's wait. */
const ALLOWANCE = { perNewCharacter: 3, perSecond: 2_000 };

type Lengths = DraftPiece['from'];

const sum = ([text, thinking]: Lengths): number => text + thinking;

/**
 * Cuts a growing draft into pieces whose sizes add up to a multiple of its length, plus a little for each second.
 * A piece is the draft's latest words, or all of it whenever the allowance has saved up enough.
 */
export class DraftSlicer {
  readonly #repeats: number;
  #id: string | undefined;
  /** Where the latest pieces ended, oldest first. */
  #ends: Lengths[] = [];
  #saved = 0;
  #at = 0;

  /** Each word is in `repeats` pieces in a row, so a viewer may miss all but one of them. */
  constructor(repeats: number) {
    this.#repeats = repeats;
  }

  next(draft: PlacedDraft, now: number): DraftPiece {
    if (draft.id !== this.#id) [this.#id, this.#ends, this.#saved, this.#at] = [draft.id, [[0, 0]], 0, now];
    const end: Lengths = [draft.text.length, draft.thinking.length];
    const [recent = end, previous = end] = [this.#ends[0], this.#ends.at(-1)];
    this.#saved +=
      (sum(end) - sum(previous)) * ALLOWANCE.perNewCharacter + ((now - this.#at) / 1000) * ALLOWANCE.perSecond;
    this.#ends = [...this.#ends, end].slice(-this.#repeats);
    this.#at = now;
    const canAffordWhole = this.#saved >= sum(recent);
    if (canAffordWhole) this.#saved = 0;
    const from: Lengths = canAffordWhole ? [0, 0] : recent;
    return { ...draft, from, text: draft.text.slice(from[0]), thinking: draft.thinking.slice(from[1]) };
  }
}
