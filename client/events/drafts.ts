import { LRUCache } from 'lru-cache';
import { addPiece, type DraftMessage, type PlacedDraft } from '../../contract/drafts.ts';
import type { ModelCall } from './pending.ts';

/** The attempt under way, the one before it, and any that a worker has not yet learnt to stop. */
const SENDERS = 4;

/**
 * Puts one conversation's partial text together. Pieces are kept by sender, and Temporal says which sender counts, so
 * an attempt that was interrupted or has timed out cannot write into the text of the next.
 */
export class Drafts {
  /** The draft to show, if the log agrees that its reply is still being written. */
  current: PlacedDraft | undefined;
  readonly #received = new LRUCache<string, PlacedDraft>({ max: SENDERS });
  readonly #broadcasting = new LRUCache<string, true>({ max: SENDERS });
  #call: ModelCall | undefined;

  /** Whether the pending call's heartbeats may hold text. */
  get comesByHeartbeat(): boolean {
    return !this.#call || !(this.#call.textless || this.#broadcasting.has(this.#call.sender));
  }

  /** Takes what Temporal says is pending. Returns whether the call's heartbeat has moved on. */
  takeCall(call: ModelCall): boolean {
    const [{ sender, piece }, before] = [call, this.#call?.piece];
    this.#call = call;
    if (piece) this.#add({ sender, piece });
    return piece?.id !== before?.id || endOf(piece) !== endOf(before);
  }

  /** Takes a piece that was broadcast. Returns whether Temporal should be asked about its sender. */
  takeMessage(message: DraftMessage): boolean {
    const isNew = !this.#broadcasting.has(message.sender);
    this.#broadcasting.set(message.sender, true);
    this.#add(message);
    return isNew && message.sender !== this.#call?.sender;
  }

  /** Brings `current` up to date for a log of this length. Returns whether it changed. */
  update(logLength: number): boolean {
    if (!this.#call) return false;
    const [before, now] = [this.current, this.#received.get(this.#call.sender)];
    // The next call can be pending before the log shows the reply to this one, which is no reason to drop its text.
    if (now ? now.seq > logLength : this.#call.attempt === 1) return false;
    this.current = now;
    return now !== before;
  }

  #add({ sender, piece }: DraftMessage): void {
    this.#received.set(sender, addPiece(this.#received.get(sender), piece));
  }
}

function endOf(piece: ModelCall['piece']): number {
  return piece ? piece.from[0] + piece.from[1] + piece.text.length + piece.thinking.length : 0;
}
