import { createRemoteJWKSet, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify } from 'jose';
import { isRecord } from '../../contract/content.ts';
import type { User } from '../../contract/user.ts';
import { unavailable } from '../http/problem.ts';
import { Checks } from '../option-checks.ts';

export interface JwtOptions {
  issuer: string;
  audience: string;
  /** Where the issuer publishes its keys. Give this or `secret`. */
  jwksUrl?: string;
  /** A shared secret of at least 32 bytes, for HS256, HS384 and HS512. */
  secret?: string;
  /** A claim's name, or a path such as `realm_access.roles`. Default: `roles`. */
  rolesClaim?: string;
  /** If set, a token without this claim is refused. Default: `tenant`, if the token has it. */
  tenantClaim?: string;
}

const LEAST_SECRET_BYTES = 32;
const CLOCK_TOLERANCE_SECONDS = 5;

export const bearerToken = ({ headers }: Request): string | undefined =>
  /^bearer +(\S+)$/i.exec(headers.get('authorization') ?? '')?.[1];

/** Claims named by a URL have dots of their own, so the whole name is tried first. */
const claimAt = (claims: JWTPayload, path: string): unknown =>
  claims[path] ?? path.split('.').reduce<unknown>((value, step) => (isRecord(value) ? value[step] : undefined), claims);

export function userIn(
  claims: JWTPayload,
  { rolesClaim = 'roles', tenantClaim }: Pick<JwtOptions, 'rolesClaim' | 'tenantClaim'>,
): User | null {
  const [given, tenant] = [claimAt(claims, rolesClaim), claimAt(claims, tenantClaim ?? 'tenant')];
  const roles = [given].flat().filter((role) => typeof role === 'string');
  if (typeof claims.sub !== 'string' || claims.sub.trim() === '') return null;
  if (tenant == null && tenantClaim === undefined) return { id: claims.sub, roles };
  const isTenant = typeof tenant === 'number' || (typeof tenant === 'string' && tenant.trim() !== '');
  return isTenant ? { id: claims.sub, roles, tenant: String(tenant) } : null;
}

function publishedKeys(jwksUrl: string, checks: Checks): JWTVerifyGetKey {
  const url = URL.parse(jwksUrl);
  const isLocal = url?.protocol === 'http:' && ['localhost', '127.0.0.1', '[::1]'].includes(url.hostname);
  if (!url || (url.protocol !== 'https:' && !isLocal)) checks.fail('has an invalid jwksUrl. Give an https URL.');
  const keys = createRemoteJWKSet(url);
  const tokensFault = [errors.JWKSNoMatchingKey, errors.JWKSMultipleMatchingKeys, errors.JOSENotSupported];
  // An outage at the issuer must not look like a bad token, which would sign everyone out.
  return (header, token) =>
    keys(header, token).catch((error: unknown) => {
      throw tokensFault.some((kind) => error instanceof kind) ? error : unavailable(error);
    });
}

function sharedKey(secret: string, checks: Checks): JWTVerifyGetKey {
  const key = new TextEncoder().encode(secret);
  if (key.length < LEAST_SECRET_BYTES) checks.fail(`has a secret under ${LEAST_SECRET_BYTES} bytes. Use a longer one.`);
  return () => key;
}

/** Verifies a bearer token's signature, issuer, audience and expiry. The user's id is its `sub`. */
export function jwtAuthentication(options: JwtOptions): (request: Request) => Promise<User | null> {
  const checks = new Checks('JWT authentication');
  checks.keys(options, ['issuer', 'audience', 'jwksUrl', 'secret', 'rolesClaim', 'tenantClaim']);
  const { issuer, audience, jwksUrl, secret = '' } = options;
  if (!issuer?.trim() || !audience?.trim()) checks.fail("needs an issuer and an audience: the tokens' iss and aud.");
  if (!jwksUrl === !secret) checks.fail('needs either a jwksUrl or a secret. Give one of them.');
  const keys = jwksUrl ? publishedKeys(jwksUrl, checks) : sharedKey(secret, checks);
  const rules = {
    issuer: issuer.trim(),
    audience: audience.trim(),
    algorithms: jwksUrl ? undefined : ['HS256', 'HS384', 'HS512'],
    requiredClaims: ['exp', 'sub'],
    clockTolerance: CLOCK_TOLERANCE_SECONDS,
  };
  return async (request) => {
    const token = bearerToken(request);
    try {
      return token ? userIn((await jwtVerify(token, keys, rules)).payload, options) : null;
    } catch (error) {
      if (error instanceof errors.JOSEError) return null;
      throw error;
    }
  };
}
