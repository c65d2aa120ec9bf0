import type { MiddlewareHandler } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { cors } from 'hono/cors';
import { checkUser } from '../../client/input.ts';
import type { User } from '../../contract/user.ts';
import { SHOWN_USER_HEADER, shownUser } from '../auth/shown-user.ts';
import type { ServerSettings } from '../options.ts';
import { Problem } from './problem.ts';

export interface Authenticated {
  Variables: { user: User };
}

export const privateResponses: MiddlewareHandler = async (context, next) => {
  await next();
  if (!context.res.headers.has('cache-control')) context.res.headers.set('cache-control', 'no-store');
  context.res.headers.set('x-content-type-options', 'nosniff');
};

export const allowOrigins = ({ origins, credentials }: NonNullable<ServerSettings['cors']>): MiddlewareHandler =>
  cors({
    origin: origins.includes('*') ? '*' : [...origins],
    credentials,
    allowMethods: ['GET', 'POST'],
    exposeHeaders: ['retry-after', 'x-vercel-ai-ui-message-stream'],
    maxAge: 600,
  });

/** `authenticate` may read a cookie, which a browser also attaches to a form that another site posts. */
export const refuseForgery =
  (settings: ServerSettings): MiddlewareHandler =>
  ({ req }, next) => {
    const [origin, site] = [req.header('origin'), req.header('sec-fetch-site')];
    const isOwn = site ? site === 'same-origin' : !origin || URL.parse(origin)?.host === new URL(req.url).host;
    // A proxy in front of the pages may make the bearer token from its own cookie, so there it proves nothing.
    const trustsBearer = !settings.pages || settings.cors?.origins.includes('*');
    const hasBearer = trustsBearer && /^bearer /i.test(req.header('authorization') ?? '');
    if (req.method !== 'POST' || isOwn || hasBearer || settings.cors?.origins.includes(origin ?? '')) return next();
    throw new Problem(403, 'cross_origin', "This site may not post here. Add it to the server's cors.origins.");
  };

function validUser(user: User): User {
  try {
    return checkUser(user);
  } catch (cause) {
    throw new Error('authenticate returned an invalid user.', { cause });
  }
}

export const requireUser =
  ({ authenticate }: Pick<ServerSettings, 'authenticate'>): MiddlewareHandler<Authenticated> =>
  async (context, next) => {
    const user = await authenticate(context.req.raw);
    if (!user) {
      const headers = { 'www-authenticate': 'Bearer' };
      throw new Problem(401, 'unauthenticated', 'Sign in, and send a valid token.', { headers });
    }
    context.set('user', validUser(user));
    await next();
  };

export const bodyTooLarge = (limit: number): Problem =>
  new Problem(413, 'too_large', `The body is over the limit of ${limit} bytes. Send less.`);

export function limitBody({ limits }: ServerSettings, { takesFiles }: { takesFiles?: boolean }): MiddlewareHandler {
  const maxSize = limits.bodyBytes + (takesFiles ? Math.ceil(limits.fileBytes / 3) * 4 : 0);
  return bodyLimit({
    maxSize,
    onError() {
      throw bodyTooLarge(maxSize);
    },
  });
}

/** A page never reads or acts as someone other than it shows. */
export const requireShownUser: MiddlewareHandler<Authenticated> = (context, next) => {
  const shown = context.req.header(SHOWN_USER_HEADER);
  if (shown === undefined || shown === shownUser(context.get('user'))) return next();
  throw new Problem(409, 'other_user', 'Someone else is now signed in, so nothing was done. Load the page again.');
};
