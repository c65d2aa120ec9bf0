import type { User } from '../../contract/user.ts';
import { Checks } from '../option-checks.ts';
import { type JwtOptions, userIn, warnOfPairwiseIds } from './jwt.ts';
import { isLoopback } from './sign-in.ts';

/** The identity provider, and this server's client there. */
export interface OidcSignInOptions extends Pick<JwtOptions, 'idClaim' | 'rolesClaim' | 'tenantClaim'> {
  /** The provider's issuer URL. Its endpoints and keys are discovered from it. */
  issuer: string;
  clientId: string;
  /** Leave it out for a public client. */
  clientSecret?: string;
  /** How the provider expects the secret. Default: `basic`. */
  clientAuthentication?: 'basic' | 'post';
  /** Where browsers reach this server, with any path prefix. Register `<publicUrl>/signed-in` as the redirect URI. */
  publicUrl: string;
  /** At least 32 random characters, the same on every replica. Changing it signs everyone out. */
  sessionSecret: string;
  /** Default: 8 hours. */
  sessionSeconds?: number;
  /** `openid` is always asked for. Add any scope that your provider needs to send roles. */
  scope?: string;
  /** Makes the user from the verified ID token, or returns null to refuse. Default: from the three claims. */
  user?(claims: { sub: string; [claim: string]: unknown }): User | null | Promise<User | null>;
}

export type Settings = ReturnType<typeof readSettings>;

const OPTIONS = [
  ...['issuer', 'clientId', 'clientSecret', 'clientAuthentication', 'publicUrl', 'sessionSecret', 'sessionSeconds'],
  ...['scope', 'idClaim', 'rolesClaim', 'tenantClaim', 'user'],
];

const LEAST_SECRET_CHARACTERS = 32;
/** Browsers keep no cookie for longer. */
const MAX_SESSION_SECONDS = 400 * 24 * 60 * 60;

function secureUrl(option: string, value: string, checks: Checks): URL {
  const url = URL.parse(String(value).trim());
  const isSecure = url && (url.protocol === 'https:' || (url.protocol === 'http:' && isLoopback(url)));
  if (isSecure && !url.search && !url.hash) return url;
  return checks.fail(`has an invalid ${option}. Give an https URL with no query; http is accepted only on loopback.`);
}

export function readSettings(options: OidcSignInOptions) {
  const checks = new Checks('The sign-in');
  checks.keys(options, OPTIONS);
  const { clientId, clientAuthentication = 'basic', sessionSecret, scope = '', user } = options;
  if (!clientId?.trim()) checks.fail('has no clientId. Give the one that your identity provider issued.');
  if (!['basic', 'post'].includes(clientAuthentication)) {
    checks.fail('has an invalid clientAuthentication. Use "basic" or "post".');
  }
  if ((sessionSecret?.trim().length ?? 0) < LEAST_SECRET_CHARACTERS) {
    checks.fail(
      `needs a sessionSecret of at least ${LEAST_SECRET_CHARACTERS} characters. Try: openssl rand -base64 32`,
    );
  }
  const sessionSeconds = checks.count('sessionSeconds', options.sessionSeconds ?? 8 * 60 * 60);
  if (sessionSeconds > MAX_SESSION_SECONDS) checks.fail('has sessionSeconds of over 400 days. Give fewer.');
  const publicUrl = secureUrl('publicUrl', options.publicUrl, checks);
  if (!publicUrl.pathname.endsWith('/')) publicUrl.pathname += '/';
  if (!user) warnOfPairwiseIds(String(options.issuer), options.idClaim);
  // Entra sends `oid` only with the scope `profile`.
  const needed = options.idClaim?.trim() === 'oid' ? ['openid', 'profile'] : ['openid'];
  return {
    issuer: secureUrl('issuer', options.issuer, checks),
    clientId: clientId.trim(),
    clientSecret: options.clientSecret?.trim(),
    clientAuthentication,
    publicUrl,
    sessionSecret: sessionSecret.trim(),
    sessionSeconds,
    scope: [...new Set([...needed, ...scope.split(/[\s,]+/).filter(Boolean)])].join(' '),
    user: user ?? ((claims: { sub: string }) => userIn(claims, options)),
  };
}
