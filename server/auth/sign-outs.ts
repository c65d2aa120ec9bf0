import { Hono } from 'hono';
import { LRUCache } from 'lru-cache';
import type { Replicas } from '../../contract/record.ts';
import { OUTAGE_PAUSE_MS, OutageGuard } from '../http/outage.ts';
import type { Session, SignIn } from './sign-in.ts';

const REMEMBERED = 100_000;

/** Makes signing out end the session itself, so that a copy of its cookie is refused too. */
export function withSignOuts(
  signIn: SignIn,
  replicas: Replicas | undefined,
  onError: (error: unknown) => void,
): SignIn {
  const { sessionOf, routes: ownRoutes } = signIn;
  if (!sessionOf || !ownRoutes) return signIn;
  const ended = new LRUCache<string, true>({ max: REMEMBERED });
  const outage = new OutageGuard(onError, 'each replica refuses only the sign-outs that it knows of');

  async function share(session: Session): Promise<void> {
    if (!replicas || session.until < Date.now()) return;
    const isStored = await outage.attempt(() => replicas.signOut(session.id, session.until).then(() => true));
    if (!isStored) setTimeout(() => share(session).catch(onError), OUTAGE_PAUSE_MS).unref();
  }

  async function hasEnded({ id }: Session): Promise<boolean> {
    if (!ended.has(id) && replicas && (await outage.attempt(() => replicas.isSignedOut(id)))) ended.set(id, true);
    return ended.has(id);
  }

  const routes = new Hono().use('/sign-out', async (context, next) => {
    await next();
    const session = context.req.method === 'POST' && context.res.ok && (await sessionOf(context.req.raw));
    if (!session || ended.has(session.id)) return;
    ended.set(session.id, true);
    await share(session);
  });

  return {
    offer: signIn.offer,
    routes: routes.route('/', ownRoutes),
    async authenticate(request) {
      const [user, session] = await Promise.all([signIn.authenticate(request), sessionOf(request)]);
      return user && session && (await hasEnded(session)) ? null : user;
    },
  };
}
