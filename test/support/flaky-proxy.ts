import { once } from 'node:events';
import { createServer, request } from 'node:http';

/**
 * An HTTP proxy on loopback, in front of `target`. Each response is first given to `plan(request)`, which may return
 * `{ after, fault }`: once that many bytes of the body have passed, the connection is to `drop` or to `stall` silently.
 */
export async function flakyProxy(target: string) {
  const open = new Set();
  const server = createServer((incoming, outgoing) => {
    const { url, method, headers } = incoming;
    const passage = { url, outgoing, isStalled: false };
    const upstream = request(new URL(url, target), { method, headers, agent: false }, (response) => {
      const { after = Number.POSITIVE_INFINITY, fault } = proxy.plan(incoming) ?? {};
      let left = after;
      outgoing.writeHead(response.statusCode, response.headers).flushHeaders();
      response.on('data', (chunk) => {
        if (passage.isStalled) return;
        const passed = chunk.subarray(0, Math.min(left, chunk.length));
        left -= passed.length;
        if (left > 0) return void outgoing.write(passed);
        passage.isStalled = true;
        proxy.faults++;
        outgoing.write(passed, () => fault === 'drop' && outgoing.destroy());
      });
      response.on('end', () => passage.isStalled || outgoing.end());
      response.on('error', () => outgoing.destroy());
    });
    upstream.on('error', () => outgoing.destroy());
    open.add(passage);
    outgoing.on('close', () => {
      open.delete(passage);
      upstream.destroy();
    });
    incoming.pipe(upstream);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const streams = () => [...open].filter(({ url }) => url.endsWith('/events'));
  const proxy = {
    origin: `http://127.0.0.1:${server.address().port}`,
    plan: (_request) => undefined,
    faults: 0,
    dropStreams() {
      for (const { outgoing } of streams()) outgoing.destroy();
    },
    /** The open event streams stay open, and pass nothing more. */
    stallStreams() {
      for (const passage of streams()) passage.isStalled = true;
    },
    async [Symbol.asyncDispose]() {
      server.closeAllConnections();
      server.close();
    },
  };
  return proxy;
}
