import { decodeJwt } from 'jose/jwt/decode';
import { SteadyhandError } from '../contract/errors.ts';
import { SIZES } from '../contract/sizes.ts';
import type { KeyRing } from './keys.ts';

/** A user's sign-in token. A JWT's own expiry is used if none is given. */
export type Token = string | { value: string; expiresAt?: Date };

const VERSION = 'v1';
const purpose = (conversationId: string): string => `steadyhand token ${VERSION} ${conversationId}`;

function jwtExpiry(value: string): number | undefined {
  try {
    const { exp } = decodeJwt(value);
    return exp === undefined ? undefined : exp * 1000;
  } catch {
    return undefined;
  }
}

export function sealToken(keys: KeyRing, conversationId: string, token: Token): string {
  const { value, expiresAt } = typeof token === 'string' ? { value: token, expiresAt: undefined } : token;
  if (typeof value !== 'string' || value.trim() === '' || Buffer.byteLength(value) > SIZES.tokenBytes) {
    throw new SteadyhandError('invalid_argument', `A token must be a string of 1 to ${SIZES.tokenBytes} bytes.`);
  }
  if (expiresAt !== undefined && !(expiresAt instanceof Date && Number.isFinite(expiresAt.getTime()))) {
    throw new SteadyhandError('invalid_argument', "A token's expiresAt must be a valid Date.");
  }
  const plain = JSON.stringify({ value: value.trim(), expiresAt: expiresAt?.getTime() ?? jwtExpiry(value.trim()) });
  const { keyId, sealed } = keys.encrypt(Buffer.from(plain), purpose(conversationId));
  return [VERSION, keyId, sealed.toString('base64url')].join(':');
}

/** Returns the token, or undefined once it has expired. */
export function openToken(keys: KeyRing, conversationId: string, sealedToken: string): string | undefined {
  const [version, keyId = '', sealed = ''] = sealedToken.split(':');
  if (version !== VERSION) {
    throw new SteadyhandError('invalid_argument', 'This token was sealed by a newer Steadyhand. Upgrade the worker.');
  }
  const plain = keys.decrypt(keyId, Buffer.from(sealed, 'base64url'), purpose(conversationId));
  const { value, expiresAt } = JSON.parse(plain.toString()) as { value: string; expiresAt?: number };
  return expiresAt !== undefined && expiresAt <= Date.now() ? undefined : value;
}
