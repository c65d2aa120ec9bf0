import type { MiddlewareHandler } from 'hono';
import { RateLimiterMemory } from 'rate-limiter-flexible';
import type { ServerSettings } from '../options.ts';
import type { Authenticated } from './guards.ts';
import { OutageGuard } from './outage.ts';
import { Problem } from './problem.ts';

/**
 * Counts in this process, and then with the other replicas. A flood stops at the first count, and spares the database.
 * Reads and posts are counted apart, so that no number of polling tabs can keep someone from deciding.
 */
export function limitRate({ limits, record, client, onError }: ServerSettings): MiddlewareHandler<Authenticated> {
  const { requestsPerMinute } = limits;
  const replicas = record?.replicas;
  const own = new RateLimiterMemory({ points: requestsPerMinute, duration: 60 });
  const outage = new OutageGuard(onError, 'each replica counts requests for itself');

  function check(count: number, msLeft: number): void {
    if (count <= requestsPerMinute) return;
    throw new Problem(429, 'rate_limited', `The limit is ${requestsPerMinute} requests a minute. Try again later.`, {
      headers: { 'retry-after': String(Math.max(1, Math.ceil(msLeft / 1000))) },
    });
  }

  return async (context, next) => {
    const { tenant, id } = context.get('user');
    // A server with another limit is no replica of this one.
    const key = JSON.stringify([client.taskQueue, requestsPerMinute, tenant, id, context.req.method === 'POST']);
    const { consumedPoints, msBeforeNext } = await own.penalty(key);
    check(consumedPoints, msBeforeNext);
    const shared = replicas && (await outage.attempt(() => replicas.countRequest(key)));
    if (shared) check(shared.count, shared.msLeft);
    return next();
  };
}
