import { createHash, hkdfSync, randomUUID } from 'node:crypto';
import type { Context } from 'hono';
import { deleteCookie, setCookie } from 'hono/cookie';
import { parse } from 'hono/utils/cookie';
import { EncryptJWT, errors, jwtDecrypt } from 'jose';
import { SteadyhandError } from '../../contract/errors.ts';
import type { Session } from './sign-in.ts';

/** Browsers drop a larger cookie without a word. */
const MAX_BYTES = 4096;

/** Encrypted cookies that scripts cannot read. Each is bound to its name and to the server's public URL. */
export class SealedCookies {
  readonly #key: Uint8Array;
  readonly #prefix: string;
  readonly #attributes;

  constructor(secret: string, url: URL) {
    const secure = url.protocol === 'https:';
    this.#key = new Uint8Array(hkdfSync('sha256', secret, url.href, 'steadyhand sign-in', 32));
    // `__Host-` keeps subdomains from planting one. The hash keeps two servers on one host apart.
    const hash = createHash('sha256').update(url.href).digest('hex').slice(0, 8);
    this.#prefix = `${secure ? '__Host-' : ''}steadyhand-${hash}-`;
    // Strict would withhold the cookie when the identity provider sends the browser back.
    this.#attributes = { httpOnly: true, sameSite: 'Lax', secure, path: '/' } as const;
  }

  async set(context: Context, name: string, value: unknown, seconds: number): Promise<void> {
    const sealed = await new EncryptJWT({ value })
      .setProtectedHeader({ alg: 'dir', enc: 'A256GCM' })
      .setAudience(name)
      .setJti(randomUUID())
      .setExpirationTime(`${seconds}s`)
      .encrypt(this.#key);
    if (this.#prefix.length + name.length + sealed.length > MAX_BYTES) {
      throw new SteadyhandError(
        'too_large',
        'This account has too many roles to fit in a cookie. Have the identity provider send only those that this application uses.',
      );
    }
    setCookie(context, this.#prefix + name, sealed, { ...this.#attributes, maxAge: seconds });
  }

  /** Undefined if the cookie is missing, has expired or was not made here. */
  async get<Value>(request: Request, name: string): Promise<Value | undefined> {
    return (await this.#open<Value>(request, name))?.value;
  }

  /** The id comes from the content, as one cookie can be spelt in several ways, and release 1's have no `jti`. */
  async identify(request: Request, name: string): Promise<Session | undefined> {
    const payload = await this.#open(request, name);
    if (!payload) return undefined;
    return { id: createHash('sha256').update(JSON.stringify(payload)).digest('hex'), until: (payload.exp ?? 0) * 1000 };
  }

  async #open<Value>(request: Request, name: string) {
    const sealed = parse(request.headers.get('cookie') ?? '')[this.#prefix + name];
    if (!sealed) return undefined;
    try {
      const { payload } = await jwtDecrypt<{ value: Value }>(sealed, this.#key, {
        audience: name,
        keyManagementAlgorithms: ['dir'],
        contentEncryptionAlgorithms: ['A256GCM'],
      });
      return payload;
    } catch (error) {
      if (error instanceof errors.JOSEError) return undefined;
      throw error;
    }
  }

  delete(context: Context, name: string): void {
    deleteCookie(context, this.#prefix + name, this.#attributes);
  }
}
