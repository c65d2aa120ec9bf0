import { type Context, Hono } from 'hono';
import { html } from 'hono/html';
import * as oidc from 'openid-client';
import type { User } from '../../contract/user.ts';
import { hasCode } from '../../temporal/failures.ts';
import { page } from '../routes/page-html.ts';
import { SealedCookies } from './cookies.ts';
import { type OidcSignInOptions, readSettings, type Settings } from './oidc-settings.ts';
import { isCrossOrigin, type SignIn } from './sign-in.ts';
import { SignInTargets } from './targets.ts';

/** A sign-in under way. Each has a cookie of its own, so that several tabs can sign in at once. */
interface Attempt {
  verifier: string;
  nonce: string;
  next: string;
}

const ATTEMPT_SECONDS = 10 * 60;
const SIGNED_OUT_SECONDS = 7 * 24 * 60 * 60;
const PROVIDER_TIMEOUT_SECONDS = 10;

/** Only one of our pages, so that the sign-in cannot be used to send someone elsewhere. */
const pageOrInbox = (next = ''): string => (/^(inbox|chat)(\?[!-~]{0,2000})?$/.test(next) ? next : 'inbox');

function failure(context: Context, status: 400 | 403 | 502, text: string, next?: string) {
  const again = new URLSearchParams({ next: pageOrInbox(next) });
  const body = html`<main class="gate"><h1>The sign-in did not work</h1><p>${text}</p>
<a class="button primary" href="sign-in?${again}">${status === 403 ? 'Use another account' : 'Try again'}</a></main>`;
  return page(context, 'Sign-in', body, status);
}

const isRefusal = (error: unknown): boolean =>
  error instanceof oidc.AuthorizationResponseError || hasCode(error, 'too_large');

function explain(context: Context, error: unknown, next: string) {
  if (error instanceof oidc.AuthorizationResponseError) {
    return failure(context, 403, `The identity provider refused: ${error.error_description ?? error.error}`, next);
  }
  if (hasCode(error, 'too_large')) return failure(context, 403, (error as Error).message, next);
  // Messages only: the error's other fields can hold tokens.
  const { message, cause } = error as Error;
  const detail = error instanceof oidc.ResponseBodyError ? error.error : cause instanceof Error && cause.message;
  console.error(
    `Steadyhand could not complete a sign-in: ${JSON.stringify(detail ? `${message}: ${detail}` : message)}`,
  );
  const text = 'The identity provider could not be reached, or its answer was not accepted. The server’s log says why.';
  return failure(context, 502, text, next);
}

/** Asked at the first sign-in, so that a provider that is down does not keep the API from starting. */
function lazyDiscovery({ issuer, clientId, clientSecret, clientAuthentication }: Settings) {
  const withSecret = clientAuthentication === 'post' ? oidc.ClientSecretPost : oidc.ClientSecretBasic;
  let found: oidc.Configuration | undefined;
  return async () => {
    found ??= await oidc.discovery(issuer, clientId, undefined, clientSecret ? withSecret(clientSecret) : oidc.None(), {
      timeout: PROVIDER_TIMEOUT_SECONDS,
      execute: [oidc.enableNonRepudiationChecks, ...(issuer.protocol === 'http:' ? [oidc.allowInsecureRequests] : [])],
    });
    return found;
  };
}

/** OpenID Connect's authorization code flow with PKCE, done on the server. The browser never holds a token. */
export function oidcSignIn(options: OidcSignInOptions): SignIn {
  const settings = readSettings(options);
  const { publicUrl } = settings;
  const provider = lazyDiscovery(settings);
  const cookies = new SealedCookies(settings.sessionSecret, publicUrl);
  const callback = new URL('signed-in', publicUrl).href;
  const targets = new SignInTargets(cookies);
  const routes = new Hono();

  /** Otherwise the provider's own session would let the same account straight back in. */
  const askForLoginNextTime = (context: Context) => cookies.set(context, 'signed-out', true, SIGNED_OUT_SECONDS);

  async function begin(context: Context, next: string, isRetry?: true) {
    const state = oidc.randomState();
    const attempt: Attempt = { verifier: oidc.randomPKCECodeVerifier(), nonce: oidc.randomNonce(), next };
    try {
      const url = oidc.buildAuthorizationUrl(await provider(), {
        redirect_uri: callback,
        scope: settings.scope,
        state,
        nonce: attempt.nonce,
        code_challenge: await oidc.calculatePKCECodeChallenge(attempt.verifier),
        code_challenge_method: 'S256',
        ...((await cookies.get(context.req.raw, 'signed-out')) === true && { prompt: 'login' }),
      });
      await cookies.set(context, `attempt-${state}`, attempt, ATTEMPT_SECONDS);
      await targets.add(context, { state, next, isRetry });
      return context.redirect(url.href);
    } catch (error) {
      return explain(context, error, next);
    }
  }

  routes.get('/sign-in', (context) => {
    context.header('cache-control', 'no-store');
    return begin(context, pageOrInbox(context.req.query('next')));
  });

  routes.get('/signed-in', async (context) => {
    context.header('cache-control', 'no-store');
    const state = context.req.query('state') ?? '';
    const attempt = await cookies.get<Attempt>(context.req.raw, `attempt-${state}`);
    if (!attempt) {
      const target = await targets.find(context, state);
      // The provider now has a session, so a second round needs nothing of the user.
      if (target && !target.isRetry) return begin(context, target.next, true);
      const text = `It took too long, or it was not begun in this browser at ${publicUrl.href}.`;
      return failure(context, 400, text, target?.next);
    }
    cookies.delete(context, `attempt-${state}`);
    await targets.remove(context, state);
    try {
      const tokens = await oidc.authorizationCodeGrant(
        await provider(),
        new URL(callback + new URL(context.req.url).search),
        { pkceCodeVerifier: attempt.verifier, expectedState: state, expectedNonce: attempt.nonce },
      );
      const user = await settings.user(tokens.claims() as oidc.IDToken);
      if (!user) {
        await askForLoginNextTime(context);
        return failure(context, 403, 'This account may not use this application.', attempt.next);
      }
      await cookies.set(context, 'session', user, settings.sessionSeconds);
      cookies.delete(context, 'signed-out');
      return context.redirect(new URL(attempt.next, publicUrl).href, 303);
    } catch (error) {
      if (isRefusal(error)) await askForLoginNextTime(context);
      return explain(context, error, attempt.next);
    }
  });

  routes.post('/sign-out', async (context) => {
    if (isCrossOrigin(context.req.raw, publicUrl.host)) return context.body(null, 403);
    cookies.delete(context, 'session');
    await askForLoginNextTime(context);
    return context.body(null, 204);
  });

  return {
    offer: { kind: 'oidc' },
    routes,
    sessionOf: (request) => cookies.identify(request, 'session'),
    authenticate: async (request) =>
      isCrossOrigin(request, publicUrl.host) ? null : ((await cookies.get<User>(request, 'session')) ?? null),
  };
}
