import { exportJWK, generateKeyPair, UnsecuredJWT } from 'jose';
import { jwtAuthentication } from 'steadyhand/server';
import { expect, test } from 'vitest';
import { JWT, listen, tokenFor } from '../support/http-api.ts';

const bearing = (token) => new Request('http://localhost/', { headers: { authorization: `bearer ${token}` } });
const { secret: _secret, ...claimsOnly } = JWT;

test('a token counts only with the right signature, issuer, audience, expiry and subject', async () => {
  const authenticate = jwtAuthentication(JWT);
  const user = { id: 'c-1', tenant: 't', roles: ['finance'] };
  expect(await authenticate(bearing(await tokenFor(user)))).toEqual(user);
  const wrong = [{ iss: 'other' }, { aud: 'other' }, { exp: 1 }, { exp: undefined }, { id: undefined }, { tenant: [] }];
  const tokens = [
    ...wrong.map((claims) => tokenFor({ ...user, ...claims })),
    tokenFor(user, new Uint8Array(32)),
    new UnsecuredJWT({ sub: 'c-1', iss: JWT.issuer, aud: JWT.audience }).setExpirationTime('1h').encode(),
  ];
  for (const token of tokens) expect(await authenticate(bearing(await token))).toBeNull();
});

test('roles and tenant come from the claims named', async () => {
  const authenticate = jwtAuthentication({ ...JWT, rolesClaim: 'realm.roles', tenantClaim: 'https://a.example/org' });
  const claims = { id: 'c-1', roles: ['admin'], realm: { roles: ['finance'] } };
  const token = await tokenFor({ ...claims, 'https://a.example/org': 7 });
  expect(await authenticate(bearing(token))).toEqual({ id: 'c-1', roles: ['finance'], tenant: '7' });
  expect(await authenticate(bearing(await tokenFor(claims)))).toBeNull();
});

test("published keys verify tokens, and the issuer's outage is not taken for a bad token", async () => {
  const [own, other] = await Promise.all([generateKeyPair('ES256'), generateKeyPair('ES256')]);
  const keys = [await exportJWK(own.publicKey)];
  const issuer = await listen(({ url }) => Response.json({ keys }, { status: url.endsWith('/keys') ? 200 : 500 }));
  const signed = async ({ privateKey }) => bearing(await tokenFor({ id: 'c-1' }, privateKey, { alg: 'ES256' }));
  const authenticate = jwtAuthentication({ ...claimsOnly, jwksUrl: `${issuer.url}/keys` });
  expect(await authenticate(await signed(own))).toMatchObject({ id: 'c-1' });
  expect(await authenticate(await signed(other))).toBeNull();
  expect(await authenticate(bearing(await tokenFor({ id: 'c-1' })))).toBeNull();
  const broken = jwtAuthentication({ ...claimsOnly, jwksUrl: `${issuer.url}/down` });
  await expect(broken(await signed(own))).rejects.toMatchObject({ status: 503 });
  issuer.close();
});

test('weak settings are refused', () => {
  expect(() => jwtAuthentication({ ...JWT, secret: 'short' })).toThrow('under 32 bytes');
  expect(() => jwtAuthentication({ ...JWT, audience: undefined })).toThrow('audience');
  expect(() => jwtAuthentication(claimsOnly)).toThrow('either a jwksUrl or a secret');
  expect(() => jwtAuthentication({ ...claimsOnly, jwksUrl: 'http://issuer.example/keys' })).toThrow('https');
});
