import { blocksOf, type Fields, listOf } from '../../contract/api/wire.ts';
import { comparableFields, fingerprint } from './fingerprint.ts';

const PAUSE_IN_RAW_BODY = /"stop_reason"\s*:\s*"(pause_turn|compaction)"/;

/** Remembers the replies that ask to be sent back, the only case in which a request may end with the assistant. */
export class PausedReplies {
  readonly #fingerprints = new Set<string>();

  noteMessage({ stop_reason, content }: Fields): void {
    if (stop_reason !== 'pause_turn' && stop_reason !== 'compaction') return;
    for (const block of blocksOf(content)) this.#fingerprints.add(fingerprint(comparableFields(block)));
  }

  /** A raw body is not parsed, so its pause is known by the user message that it answered. */
  noteRaw(request: Fields, body: string | Uint8Array): void {
    if (PAUSE_IN_RAW_BODY.test(Buffer.from(body).toString())) this.#fingerprints.add(lastUserMessage(request));
  }

  resumedBy(request: Fields): boolean {
    const last = listOf(request.messages).at(-1);
    if (last?.role !== 'assistant') return false;
    const lastBlock = comparableFields(blocksOf(last.content).at(-1) ?? {});
    return this.#fingerprints.has(fingerprint(lastBlock)) || this.#fingerprints.has(lastUserMessage(request));
  }
}

function lastUserMessage(request: Fields): string {
  const message = listOf(request.messages).findLast(({ role }) => role === 'user');
  return fingerprint(blocksOf(message?.content).map(comparableFields));
}
