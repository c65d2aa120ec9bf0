import { createHmac } from 'node:crypto';
import { webhookNotifier } from 'steadyhand';
import { jwtAuthentication } from 'steadyhand/server';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { mayDecide } from '../../contract/approvals.ts';
import { readSettings } from '../../server/auth/oidc-settings.ts';
import { JWT, listen, tokenFor } from '../support/http-api.ts';

let warnings;
beforeEach(() => {
  warnings = [];
  vi.spyOn(process, 'emitWarning').mockImplementation((message) => warnings.push(message));
});
afterEach(() => vi.restoreAllMocks());

const userOf = async (options, claims) =>
  jwtAuthentication({ ...JWT, ...options })(
    new Request('http://localhost/', { headers: { authorization: `Bearer ${await tokenFor(claims)}` } }),
  );
const issuer = 'https://login.microsoftonline.com/contoso/v2.0';
const SIGN_IN = { issuer, clientId: 'inbox', publicUrl: 'https://app.example', sessionSecret: 's'.repeat(32) };

test('with idClaim, a person is the same in the API and the inbox, and cannot approve their own call', async () => {
  const requester = await userOf({ idClaim: 'oid' }, { id: 'sub-in-app', oid: 'ann' });
  const signIn = readSettings({ ...SIGN_IN, idClaim: 'oid' });
  const approver = (oid) => signIn.user({ sub: 'sub-in-inbox', oid, roles: ['finance'] });
  const needs = [{ role: 'finance', count: 1 }];
  expect(['ann', 'bob'].map((oid) => mayDecide(approver(oid), needs, requester))).toEqual([false, true]);
  expect(signIn.scope).toBe('openid profile');
  expect(warnings).toEqual([]);
});

test('a token without the named id is refused, and never falls back to sub', async () => {
  for (const oid of [undefined, '', ['a'], 1.5]) expect(await userOf({ idClaim: 'oid' }, { id: 'a', oid })).toBeNull();
});

test('an Entra issuer without idClaim gets a warning', () => {
  jwtAuthentication({ ...JWT, issuer });
  readSettings(SIGN_IN);
  jwtAuthentication({ ...JWT, issuer, idClaim: 'sub' });
  expect(warnings).toEqual(Array(2).fill(expect.stringContaining('"oid"')));
});

test("Cognito's access tokens are accepted when asked for, and only those of this client", async () => {
  const cognito = { audienceClaim: 'client_id', rolesClaim: 'cognito:groups' };
  const access = { id: 'ann', aud: undefined, client_id: JWT.audience, 'cognito:groups': ['finance'] };
  expect(await userOf(cognito, access)).toEqual({ id: 'ann', roles: ['finance'] });
  expect(await userOf({}, access)).toBeNull();
  expect(await userOf(cognito, { ...access, client_id: 'another' })).toBeNull();
  expect(await userOf(cognito, { id: 'ann' })).toBeNull();
  expect(await userOf({}, { id: 'ann', aud: ['other', JWT.audience] })).toMatchObject({ id: 'ann' });
});

test('a webhook secret without whsec_ signs as before, and the secret that the warning describes verifies it', async () => {
  const secret = 'a plain secret of ours';
  const signatures = [];
  const receiver = await listen(async (request) => {
    const signed = [request.headers.get('webhook-id'), request.headers.get('webhook-timestamp'), await request.text()];
    const expected = `v1,${createHmac('sha256', secret).update(signed.join('.')).digest('base64')}`;
    signatures.push(request.headers.get('webhook-signature') === expected);
    return new Response();
  });
  for (const one of [secret, `whsec_${Buffer.from(secret).toString('base64')}`])
    await webhookNotifier({ url: receiver.url, secret: one })({ id: 'n-1' }, {});
  receiver.close();
  expect(signatures).toEqual([true, true]);
  expect(warnings).toEqual([expect.stringContaining('"whsec_" followed by the base64 of the secret')]);
  expect(warnings[0]).not.toContain(secret);
});
