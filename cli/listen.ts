import { createServer } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { Problem } from '../server/http/problem.ts';
import { bind, type Where } from './bind.ts';

type Handler = (request: Request) => Response | Promise<Response>;

export interface Listening {
  url: string;
  /** Requests under way get a moment to finish. Event streams are then cut, and their viewers connect again. */
  close(): Promise<void>;
}

const GRACE_MS = 2_000;

export async function listen(handler: Handler, where: Where): Promise<Listening> {
  // Tools may run in this process, and they expect Node's own Request and Response.
  const server = createServer(getRequestListener(handler, { overrideGlobalObjects: false }));
  return {
    url: await bind(server, where),
    async close() {
      const cut = setTimeout(() => server.closeAllConnections(), GRACE_MS);
      await new Promise((closed) => server.close(closed));
      clearTimeout(cut);
    },
  };
}

const isLocal = (url: string): boolean => /^(localhost|127\.0\.0\.1|\[::1\])$/.test(URL.parse(url)?.hostname ?? '');

/** Any site that the developer visits can call loopback, or point its own name at 127.0.0.1. */
export const localOnly =
  (handler: Handler): Handler =>
  (request) => {
    const origin = request.headers.get('origin');
    if (isLocal(request.url) && (origin === null || isLocal(origin))) return handler(request);
    const detail = '`steadyhand dev` answers only on localhost. Use `steadyhand serve` for other hosts.';
    return new Problem(403, 'not_local', detail).toResponse();
  };
