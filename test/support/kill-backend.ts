import { once } from 'node:events';
import { createServer } from 'node:http';

/**
 * A backend with a ledger. It holds each order's first request and never answers it unless told to, so a test decides
 * whether and when that one commits. Only the idempotent endpoint looks at the key: `write` commits every request.
 */
export async function startBackend() {
  const ledger = [];
  const held = new Map();
  const requests = [];

  const commit = ({ action, order, key }) => {
    if (action === 'read') return `read ${order}`;
    ledger.push({ order, key });
    return `committed ${order}`;
  };

  function answer(request) {
    const { action, order, key } = request;
    const committed = ledger.some((entry) => entry.key === key);
    if (action === 'look-up') {
      return { body: committed ? { status: 'applied', result: `committed ${order}` } : { status: 'not_applied' } };
    }
    if (action === 'idempotent-write' && committed) return { body: `committed ${order}` };
    const first = held.get(order);
    if (action === 'idempotent-write' && first.inTransaction && first.key === key) return { status: 409 };
    return { body: commit(request) };
  }

  const server = createServer((incoming, response) => {
    const { pathname, searchParams } = new URL(incoming.url, 'http://backend');
    const request = { action: pathname.slice(1), ...Object.fromEntries(searchParams) };
    const reply = ({ status = 200, body = null }) => response.writeHead(status).end(JSON.stringify(body));
    requests.push(request);
    const earlier = held.get(request.order);
    if (earlier) {
      reply(answer(request));
      earlier.askedAgain?.();
      return;
    }
    const first = {
      ...request,
      hungUp: false,
      inTransaction: false,
      commit() {
        first.inTransaction = false;
        first.askedAgain = undefined;
        return commit(request);
      },
      commitAndReply: () => reply({ body: first.commit() }),
    };
    response.once('close', () => {
      first.hungUp = true;
    });
    held.set(request.order, first);
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    held,
    entries: (order) => ledger.filter((entry) => entry.order === order),
    requests: (order) => requests.filter((request) => request.order === order),
    close: () => server.close().closeAllConnections(),
  };
}
