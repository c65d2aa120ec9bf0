import type { Payload, PayloadCodec } from '@temporalio/common';
import type { KeyRing } from './keys.ts';

/** The format's version is part of its name. */
const ENCODING = 'binary/steadyhand-encrypted-v1';
const KEY_ID = 'encryption-key-id';
const NEWLINE = 0x0a;

const field = (payload: Payload, name: string): string => Buffer.from(payload.metadata?.[name] ?? []).toString();

export const isEncrypted = (payload: Payload): boolean => field(payload, 'encoding') === ENCODING;

const mapValues = <A, B>(record: Record<string, A>, change: (value: A) => B): Record<string, B> =>
  Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(value)]));

/**
 * Encrypts each payload whole, as one line of JSON with its metadata and then its data. Payloads that are not ours pass
 * through, so a plain signal from the Temporal UI works. With no keys it encrypts nothing, and still names a missing key.
 */
export class EncryptionCodec implements PayloadCodec {
  readonly #keys: KeyRing;
  readonly #passForgeries: boolean;

  /**
   * A worker must pass on what its key rejects, or one corrupt signal would fail every later workflow task. The workflow
   * then refuses a signal, and fails only the task for anything else.
   */
  constructor(keys: KeyRing, { passForgeries = false } = {}) {
    this.#keys = keys;
    this.#passForgeries = passForgeries;
  }

  async encode(payloads: Payload[]): Promise<Payload[]> {
    if (this.#keys.ids.length === 0) return payloads;
    return payloads.map(({ metadata, data }) => {
      const header = JSON.stringify(mapValues(metadata ?? {}, (value) => Buffer.from(value).toString('base64')));
      const plain = Buffer.concat([Buffer.from(`${header}\n`), data ?? new Uint8Array()]);
      const { keyId, sealed } = this.#keys.encrypt(plain, ENCODING);
      return { metadata: { encoding: Buffer.from(ENCODING), [KEY_ID]: Buffer.from(keyId) }, data: sealed };
    });
  }

  async decode(payloads: Payload[]): Promise<Payload[]> {
    return payloads.map((payload) => (isEncrypted(payload) ? this.#decrypt(payload) : payload));
  }

  #decrypt(payload: Payload): Payload {
    const keyId = field(payload, KEY_ID);
    let plain: Buffer;
    try {
      plain = this.#keys.decrypt(keyId, payload.data ?? new Uint8Array(), ENCODING);
    } catch (error) {
      if (!this.#passForgeries || !this.#keys.ids.includes(keyId)) throw error;
      // The converter quotes the encoding in its error, which puts the cause and the fix where an operator looks.
      return { metadata: { encoding: Uint8Array.from(Buffer.from(`undecryptable. ${(error as Error).message}`)) } };
    }
    const end = plain.indexOf(NEWLINE);
    const header = JSON.parse(plain.subarray(0, end).toString()) as Record<string, string>;
    // Copies, because small buffers share a pool, all of which would be cloned into the workflow's thread.
    const metadata = mapValues(header, (value) => Uint8Array.from(Buffer.from(value, 'base64')));
    return { metadata, data: new Uint8Array(plain.subarray(end + 1)) };
  }
}
