// How the pages are served, as far as that takes no browser.
import { connect } from 'steadyhand/client';
import { createServer, oidcSignIn } from 'steadyhand/server';
import { afterAll, expect, test } from 'vitest';
import { developmentSignIn } from '../../dist/server/auth/development.js';

const origin = 'http://localhost';
const client = await connect({ temporal: { address: process.env.STEADYHAND_TEST_ADDRESS } });
const common = { client, agents: ['helper'], pages: true };
afterAll(() => client.close());

test('a post from another site is refused behind a proxy, even one that adds a bearer token', async () => {
  const server = createServer({ ...common, authenticate: () => ({ id: 'ines' }) });
  const headers = { authorization: 'Bearer from-the-proxy', 'sec-fetch-site': 'cross-site' };
  const response = await server.request('/v1/conversations', { method: 'POST', headers, body: '{"agent":"helper"}' });
  expect(response.status).toBe(403);
});

test('pages under a base path forbid inline code and framing', async () => {
  const server = createServer({ ...common, authenticate: () => null, basePath: '/a/b' });
  const location = (await server.request('/a/b')).headers.get('location');
  const response = await server.request(new URL(location, `${origin}/a/b`).href);
  expect(response.headers.get('content-security-policy')).toMatch(
    /^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/,
  );
  expect((await server.request('/a/b/assets/app.js')).status).toBe(200);
});

test('development sign-ins count only when asked for directly on loopback', async () => {
  const server = createServer({ ...common, signIn: developmentSignIn(new Map([['finance', 1]])) });
  const me = (host, more) =>
    server.request(`http://${host}/v1/me`, { headers: { authorization: 'Bearer dev-finance-2', ...more } });
  expect((await (await me('localhost')).json()).user).toEqual({ id: 'dev-finance-2', roles: ['finance'] });
  expect((await me('bank.example')).status).toBe(401);
  expect((await me('localhost', { 'x-forwarded-for': '192.0.2.1' })).status).toBe(401);
});

test.each([{ sessionSecret: 'short' }, { publicUrl: 'http://bank.example' }, { users: () => null }])(
  'sign-in refuses %o',
  (bad) => {
    const good = { issuer: origin, clientId: 'inbox', publicUrl: origin, sessionSecret: 's'.repeat(32) };
    expect(() => oidcSignIn({ ...good, ...bad })).toThrow(Object.keys(bad)[0]);
  },
);
