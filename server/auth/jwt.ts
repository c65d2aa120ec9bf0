import { createRemoteJWKSet, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify } from 'jose';
import { isRecord } from '../../contract/content.ts';
import type { User } from '../../contract/user.ts';
import { unavailable } from '../http/problem.ts';
import { Checks } from '../option-checks.ts';

/** How bearer tokens are verified, and which claims make the user. */
export interface JwtOptions {
  issuer: string;
  audience: string;
  /** The claim that must hold `audience`. Default: `aud`. Cognito's access tokens need `client_id`. */
  audienceClaim?: string;
  /** Where the issuer publishes its keys. Give this or `secret`. */
  jwksUrl?: string;
  /** A shared secret of at least 32 bytes, for HS256, HS384 and HS512. */
  secret?: string;
  /** The claim that is the same for a person in every application. Default: `sub`. Microsoft Entra needs `oid`. */
  idClaim?: string;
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

const ENTRA_ISSUER = /^https:\/\/(login\.microsoftonline\.(com|us)|sts\.windows\.net|[\w-]+\.ciamlogin\.com)\//i;

/** Entra gives a person another `sub` in each application, so a requester could pass for a second person. */
export function warnOfPairwiseIds(issuer: string, idClaim: string | undefined): void {
  if (idClaim?.trim() || !ENTRA_ISSUER.test(issuer.trim())) return;
  process.emitWarning(
    'Microsoft Entra gives a person a different "sub" in each application, so a requester could approve their own ' +
      'call. Set idClaim (--id-claim) to "oid", or to "sub" if everyone signs in through one application.',
    'SteadyhandWarning',
  );
}

export function userIn(
  claims: JWTPayload,
  { idClaim, rolesClaim = 'roles', tenantClaim }: Pick<JwtOptions, 'idClaim' | 'rolesClaim' | 'tenantClaim'>,
): User | null {
  const [given, tenant] = [claimAt(claims, rolesClaim), claimAt(claims, tenantClaim ?? 'tenant')];
  const roles = [given].flat().filter((role) => typeof role === 'string');
  const claimed = claimAt(claims, idClaim?.trim() || 'sub');
  const id = idClaim && Number.isSafeInteger(claimed) ? String(claimed) : claimed;
  if (typeof id !== 'string' || id.trim() === '') return null;
  if (tenant == null && tenantClaim === undefined) return { id, roles };
  const isTenant = typeof tenant === 'number' || (typeof tenant === 'string' && tenant.trim() !== '');
  return isTenant ? { id, roles, tenant: String(tenant) } : null;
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

/** Verifies a bearer token's signature, issuer, audience and expiry. */
export function jwtAuthentication(options: JwtOptions): (request: Request) => Promise<User | null> {
  const checks = new Checks('JWT authentication');
  checks.keys(options, [
    'issuer',
    'audience',
    'audienceClaim',
    'jwksUrl',
    'secret',
    'idClaim',
    'rolesClaim',
    'tenantClaim',
  ]);
  const { issuer, audience, jwksUrl, secret = '' } = options;
  if (!issuer?.trim() || !audience?.trim()) checks.fail("needs an issuer and an audience: the tokens' iss and aud.");
  if (!jwksUrl === !secret) checks.fail('needs either a jwksUrl or a secret. Give one of them.');
  const keys = jwksUrl ? publishedKeys(jwksUrl, checks) : sharedKey(secret, checks);
  const audienceClaim = options.audienceClaim?.trim() || 'aud';
  warnOfPairwiseIds(issuer, options.idClaim);
  const rules = {
    issuer: issuer.trim(),
    algorithms: jwksUrl ? undefined : ['HS256', 'HS384', 'HS512'],
    requiredClaims: ['exp'],
    clockTolerance: CLOCK_TOLERANCE_SECONDS,
  };
  return async (request) => {
    const token = bearerToken(request);
    try {
      if (!token) return null;
      const { payload } = await jwtVerify(token, keys, rules);
      const isForUs = [claimAt(payload, audienceClaim)].flat().includes(audience.trim());
      return isForUs ? userIn(payload, options) : null;
    } catch (error) {
      if (error instanceof errors.JOSEError) return null;
      throw error;
    }
  };
}
