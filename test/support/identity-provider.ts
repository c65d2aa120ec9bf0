import { once } from 'node:events';
import { createServer } from 'node:http';
import { exportJWK, generateKeyPair } from 'jose';
import Provider from 'oidc-provider';

/** A real OpenID provider on loopback, which insists on PKCE. Its login page is a link for each account. */
export async function identityProvider({ accounts, redirectUris }) {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  // Another site than 127.0.0.1, so that the browser applies its SameSite rules.
  const issuer = `http://localhost:${server.address().port}`;
  const client = { clientId: 'inbox', clientSecret: 'secret of the test client' };
  const { privateKey } = await generateKeyPair('RS256', { extractable: true });
  const provider = new Provider(issuer, {
    clients: [{ client_id: client.clientId, client_secret: client.clientSecret, redirect_uris: redirectUris }],
    jwks: { keys: [await exportJWK(privateKey)] },
    cookies: { keys: ['key of the test provider'] },
    pkce: { required: () => true },
    claims: { openid: ['sub', 'roles', 'tenant'] },
    features: { devInteractions: { enabled: false } },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    findAccount: (_, id) => ({ accountId: id, claims: () => ({ sub: id, ...accounts[id] }) }),
  });
  const handle = provider.callback();

  server.on('request', async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, issuer);
    if (!pathname.startsWith('/interaction/')) return handle(request, response);
    const accountId = searchParams.get('account');
    if (!accountId) {
      const links = [...Object.keys(accounts), 'cancel'].map((id) => `<p><a href="?account=${id}">${id}</a>`);
      return response.writeHead(200, { 'content-type': 'text/html' }).end(links.join(''));
    }
    if (accountId === 'cancel') {
      return provider.interactionFinished(request, response, {
        error: 'access_denied',
        error_description: '<b>No</b>',
      });
    }
    const grant = new provider.Grant({ accountId, clientId: client.clientId });
    grant.addOIDCScope('openid');
    await provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  });

  return {
    issuer,
    ...client,
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}
