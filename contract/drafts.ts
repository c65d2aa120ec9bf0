// How a reply that is still being written reaches viewers. Delivery is lossy: Temporal keeps only an activity's latest
// heartbeat, and Postgres keeps no notification. So each piece says where it belongs, and now and then one is whole.
import type { Draft, DraftHeartbeat } from './activities.ts';

/** The end of a draft. `from` has the lengths of the text and the thinking that come before it. */
export interface DraftPiece extends Draft {
  seq: number;
  from: [text: number, thinking: number];
}

/** A draft from its beginning, with the log position that its request was made at. */
export type PlacedDraft = Omit<DraftPiece, 'from'>;

/** What the model activity's heartbeat says about the reply. Release 1 sends, and reads, only `DraftHeartbeat`. */
export type ReplyHeartbeat =
  | DraftHeartbeat
  | { attempt: number; seq: number; piece: DraftPiece }
  /** No heartbeat of this attempt will hold text, so there is no use in looking often. It may be broadcast instead. */
  | { textless: true; broadcast?: true };

/** A piece that does not travel with its activity. `sender` is from `senderOf`. */
export interface DraftMessage {
  sender: string;
  piece: DraftPiece;
}

/** Carries messages of any size to whoever listens at that moment, in order. It may lose any of them. */
export interface Broadcast {
  /** Resolves when the message has gone, and rejects if it was given up. */
  send(topic: string, message: Uint8Array): Promise<void>;
  /** Calls `receive` until the signal aborts. It outlasts outages, and never throws. */
  listen(topic: string, receive: (message: Uint8Array) => void, until: AbortSignal): void;
}

/** Names one attempt of one activity. */
export const senderOf = (runId: string, activityId: string, attempt: number): string =>
  `${runId}/${activityId}/${attempt}`;

export const isWhole = ({ from }: DraftPiece): boolean => from[0] === 0 && from[1] === 0;

export function toHeartbeat(piece: DraftPiece, attempt: number): ReplyHeartbeat {
  const { from: _from, ...draft } = piece;
  // A client of release 1 passes over a heartbeat that is ahead of its log, and keeps the text that it shows.
  return isWhole(piece) ? { ...draft, attempt } : { attempt, seq: Number.MAX_SAFE_INTEGER, piece };
}

/** The server keeps the last heartbeat of an attempt that failed, so only one of `attempt` counts. */
export function pieceIn(heartbeat: ReplyHeartbeat | undefined, attempt: number): DraftPiece | undefined {
  if (!heartbeat || !('attempt' in heartbeat) || heartbeat.attempt !== attempt) return undefined;
  if ('piece' in heartbeat) return heartbeat.piece;
  const { id, seq, text, thinking } = heartbeat;
  return { id, seq, text, thinking, from: [0, 0] };
}

/** Adds a piece to what has been received. What would leave a gap is left out, so the result is always a true beginning. */
export function addPiece(held: PlacedDraft | undefined, piece: DraftPiece): PlacedDraft {
  const { id, seq, from } = piece;
  const before = held?.id === id ? held : { id, seq, text: '', thinking: '' };
  const join = (start: string, at: number, end: string) =>
    at > start.length ? start : start + end.slice(start.length - at);
  const [text, thinking] = [join(before.text, from[0], piece.text), join(before.thinking, from[1], piece.thinking)];
  return text.length === before.text.length && thinking.length === before.thinking.length
    ? before
    : { id, seq, text, thinking };
}
