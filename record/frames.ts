// A notification holds under 8,000 bytes of text, so a message travels as frames: `serial:index:count:base64`.

const FRAME_CHARACTERS = 7_900;
/** Several times the longest draft. Anyone who can connect can send, and must not be able to fill a listener's memory. */
const MAX_FRAMES = 500;

/** Postgres drops a notification that equals another of its transaction, hence the serial. */
export function toFrames(message: Uint8Array, serial: number): string[] {
  const text = Buffer.from(message).toString('base64');
  const count = Math.max(1, Math.ceil(text.length / FRAME_CHARACTERS));
  return Array.from({ length: count }, (_, index) =>
    [serial, index, count, text.slice(index * FRAME_CHARACTERS, (index + 1) * FRAME_CHARACTERS)].join(':'),
  );
}

/** A message's frames are sent in one transaction, so they arrive in a row. Anything else is passed over. */
export class FrameReader {
  #serial = '';
  #parts: string[] = [];

  /** Gives the message that this frame completes. */
  read(frame: string): Uint8Array | undefined {
    const [, serial = '', index, count, text = ''] = /^(\d+):(\d+):(\d+):(.*)$/.exec(frame) ?? [];
    if (index === '0') [this.#serial, this.#parts] = [serial, []];
    if (serial !== this.#serial || Number(index) !== this.#parts.length || this.#parts.length >= MAX_FRAMES) {
      this.#parts = [];
      return undefined;
    }
    if (this.#parts.push(text) < Number(count)) return undefined;
    return Buffer.from(this.#parts.splice(0).join(''), 'base64');
  }
}
