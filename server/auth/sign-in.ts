import type { Hono } from 'hono';
import type { User } from '../../contract/user.ts';
import type { SignInOffer } from './offer.ts';

export interface Session {
  id: string;
  /** When it expires, in epoch milliseconds. */
  until: number;
}

/**
 * How people sign in to the pages. Make one with `oidcSignIn`; its fields are for the server.
 * @opaque
 */
export interface SignIn {
  readonly offer: SignInOffer;
  readonly routes?: Hono;
  /** Who is signed in, if anyone. */
  authenticate(request: Request): Promise<User | null>;
  /** @internal The session that a POST to `sign-out` ends. */
  sessionOf?(request: Request): Promise<Session | undefined>;
}

/**
 * Whether a browser sent this for a page of another origin. A sibling subdomain counts as another, which SameSite
 * cookies alone do not ensure. Scripts can set neither header, and programs other than browsers send neither.
 */
export function isCrossOrigin(request: Request, ownHost = new URL(request.url).host): boolean {
  const site = request.headers.get('sec-fetch-site');
  if (site !== null) return site !== 'same-origin' && site !== 'none';
  const origin = request.headers.get('origin');
  return origin !== null && URL.parse(origin)?.host !== ownHost;
}

export const isLoopback = ({ hostname }: URL): boolean => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
