import type { SignIn } from '../server/auth/sign-in.ts';
import { usageError } from './failure.ts';

export interface SignInFlags {
  oidcIssuer?: string;
  oidcClientId?: string;
  oidcScope?: string;
  oidcClientAuth?: 'basic' | 'post';
  publicUrl?: string;
  idClaim?: string;
  rolesClaim?: string;
  tenantClaim?: string;
}

/** The two secrets have no flags, which would show them to everyone who can list processes. */
export async function signInOf(flags: SignInFlags): Promise<SignIn | undefined> {
  const { oidcIssuer: issuer, oidcClientId: clientId, oidcScope: scope, publicUrl, rolesClaim, tenantClaim } = flags;
  const { STEADYHAND_SESSION_SECRET: sessionSecret, STEADYHAND_OIDC_CLIENT_SECRET: clientSecret } = process.env;
  const clientAuthentication = flags.oidcClientAuth;
  if (![issuer, clientId, scope, publicUrl, clientAuthentication].some(Boolean)) return undefined;
  if (!issuer || !clientId || !publicUrl || !sessionSecret) {
    throw usageError('Sign-in needs --oidc-issuer, --oidc-client-id, --public-url and STEADYHAND_SESSION_SECRET.');
  }
  const { oidcSignIn } = await import('../server/auth/oidc.ts');
  return oidcSignIn({
    issuer,
    clientId,
    clientSecret,
    clientAuthentication,
    scope,
    publicUrl,
    sessionSecret,
    idClaim: flags.idClaim,
    rolesClaim,
    tenantClaim,
  });
}
