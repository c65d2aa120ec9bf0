import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { SignJWT } from 'jose';

export const JWT = { issuer: 'https://issuer.example', audience: 'steadyhand', secret: 's'.repeat(32) };

export const tokenFor = ({ id, ...claims }, key = new TextEncoder().encode(JWT.secret), header = { alg: 'HS256' }) =>
  new SignJWT({ sub: id, iss: JWT.issuer, aud: JWT.audience, exp: Math.floor(Date.now() / 1000) + 600, ...claims })
    .setProtectedHeader(header)
    .sign(key);

/** Serves a fetch handler on loopback with Node's own HTTP server. */
export async function listen(handler) {
  const server = createHttpServer(getRequestListener(handler, { overrideGlobalObjects: false }));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}

/** Lets conversations share a scripted Claude: the first message of each names its steps. */
export function scriptsByFirstMessage() {
  const scripts = new Map();
  return {
    script: ({ messages: [{ content }] }) => scripts.get(content[0].text ?? content).shift(),
    messageFor(...steps) {
      const text = `message-${scripts.size}`;
      scripts.set(text, steps);
      return text;
    },
  };
}
