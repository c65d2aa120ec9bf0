import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { SteadyhandError } from '../contract/errors.ts';

const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const MAKE_A_KEY =
  'Write each key on one line, as id:base64 with 32 random bytes, for example from `openssl rand -base64 32`.';

/** AES-256-GCM keys by id. The first encrypts, and all decrypt. */
export class KeyRing {
  readonly #keys = new Map<string, Buffer>();
  readonly #setting: string;

  /** `setting` names where the keys came from, for errors. */
  constructor(keys: string, setting: string) {
    this.#setting = setting;
    for (const [index, entry] of keys.split(/[,\n]/).entries()) {
      if (entry.trim() === '') continue;
      const [, id, base64] = /^\s*([\w.-]+)\s*:\s*([\w+/-]{43}=?)\s*$/.exec(entry) ?? [];
      if (id === undefined || base64 === undefined || this.#keys.has(id)) {
        const problem = id === undefined ? 'is malformed' : `repeats the id "${id}"`;
        throw new SteadyhandError('invalid_settings', `Key ${index + 1} in ${setting} ${problem}. ${MAKE_A_KEY}`);
      }
      this.#keys.set(id, Buffer.from(base64, 'base64'));
    }
  }

  get ids(): string[] {
    return [...this.#keys.keys()];
  }

  /** `context` is authenticated too, so what is sealed for one purpose cannot be opened for another. */
  encrypt(plain: Uint8Array, context: string): { keyId: string; sealed: Buffer } {
    const [first] = this.#keys;
    if (!first) throw new SteadyhandError('missing_key', `There is no key. Set ${this.#setting}. ${MAKE_A_KEY}`);
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv('aes-256-gcm', first[1], nonce).setAAD(Buffer.from(context));
    return {
      keyId: first[0],
      sealed: Buffer.concat([nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]),
    };
  }

  decrypt(keyId: string, sealed: Uint8Array, context: string): Buffer {
    const key = this.#keys.get(keyId);
    const name = JSON.stringify(keyId);
    if (!key) throw new SteadyhandError('missing_key', `This data needs the key ${name}. Add it to ${this.#setting}.`);
    try {
      const decipher = createDecipheriv('aes-256-gcm', key, sealed.subarray(0, NONCE_BYTES), {
        authTagLength: TAG_BYTES,
      });
      decipher.setAAD(Buffer.from(context)).setAuthTag(sealed.subarray(-TAG_BYTES));
      return Buffer.concat([decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]);
    } catch (cause) {
      throw new SteadyhandError(
        'missing_key',
        `The key ${name} does not open this data. Check that ${this.#setting} has the same key under that id everywhere.`,
        { cause },
      );
    }
  }
}
