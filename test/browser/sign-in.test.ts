// Signing in to the pages, at a real OpenID provider on loopback.
import { createHmac, randomBytes } from 'node:crypto';
import { webhookNotifier } from 'steadyhand';
import { oidcSignIn } from 'steadyhand/server';
import { afterAll, describe, test } from 'vitest';
import { checkPage } from '../support/accessibility.ts';
import { collect } from '../support/agents.ts';
import { listen } from '../support/http-api.ts';
import { identityProvider } from '../support/identity-provider.ts';
import { button, inboxStage, sees } from '../support/inbox.ts';

const key = randomBytes(32);
const notices = [];
/** Takes a notice only if it is signed as Standard Webhooks specifies. */
const receiver = await listen(async (request) => {
  const [body, header] = [await request.text(), (name) => request.headers.get(`webhook-${name}`)];
  const signature = createHmac('sha256', key)
    .update(`${header('id')}.${header('timestamp')}.${body}`)
    .digest('base64');
  if (header('signature') !== `v1,${signature}`) return new Response(null, { status: 401 });
  notices.push(JSON.parse(body));
  return new Response(null, { status: 204 });
});
afterAll(() => receiver.close());
const notify = webhookNotifier({ url: receiver.url, secret: `whsec_${key.toString('base64')}` });
const { scene, mount, origins, url } = await inboxStage({ notify });

const staff = { roles: ['finance'], tenant: 'oidc' };
const accounts = { ines: staff, noor: staff, barred: {} };
const provider = await identityProvider({ accounts, redirectUris: [`${url}/sso/signed-in`] });
afterAll(() => provider.close());
const { issuer, clientId, clientSecret } = provider;
origins.push(issuer);
const signIn = oidcSignIn({
  issuer,
  clientId,
  clientSecret,
  publicUrl: `${url}/sso`,
  sessionSecret: 'a secret of at least thirty-two characters',
  user: ({ sub, roles, tenant }) => (roles ? { id: sub, roles, tenant } : null),
});
mount('sso', { signIn, authenticate: undefined });
mount('strict', { limits: { requestsPerMinute: 100 } });

const follow = (page, name) => page.getByRole('link', { name, exact: true }).click();
const offersDecision = (page) => button(page, 'Approve').waitFor();

async function signedIn(at, path, account) {
  const page = await at.visit(`${url}/sso/${path}`);
  await follow(page, 'Sign in');
  await follow(page, account);
  await offersDecision(page);
  return page;
}

describe.concurrent('with OpenID Connect', () => {
  test('a signed notice leads through the sign-in to the decision, which the next notice reports', async ({
    expect,
  }) => {
    await using at = scene('sso', 'oidc');
    const { chat, turn } = await at.ask('pay', { cents: 600 });
    const noticeOf = (type) => notices.find((one) => one.type === type && one.approval.conversationId === chat.id);
    await expect.poll(() => noticeOf('approval_requested')).toBeDefined();
    const address = `${url}/sso/inbox?approval=${encodeURIComponent(noticeOf('approval_requested').approval.id)}`;

    const page = await at.visit(address);
    await sees(page, 'You are not signed in');
    await checkPage(page, 'sign-in');
    await follow(page, 'Sign in');
    await follow(page, 'ines');
    await sees(page.getByRole('article'), 'Pay $6.00');
    expect(page.url()).toBe(address);
    await page.getByLabel('Reason').fill('Checked the invoice');
    await button(page, 'Approve').click();
    await sees(page, 'Approved by you. The call succeeded.');
    await turn.result();
    expect(at.ran()).toEqual([{ to: 'Harbor Roofing', cents: 600 }]);
    await expect
      .poll(() => noticeOf('approval_settled'))
      .toMatchObject({ outcome: 'approved', decidedBy: { id: 'ines', tenant: 'oidc' }, reason: 'Checked the invoice' });
  });

  test('after a refused account another can be chosen, and only our own pages can use its session', async ({
    expect,
  }) => {
    await using at = scene('sso', 'oidc');
    const { path, approval } = await at.ask('pay', { cents: 700 });
    const page = await at.visit(`${url}/sso/${path}`);
    await follow(page, 'Sign in');
    await follow(page, 'barred');
    await sees(page, 'This account may not use this application.');
    expect((await page.request.get(`${url}/sso/v1/me`)).status()).toBe(401);
    await checkPage(page, 'sign-in-refused');
    await follow(page, 'Use another account');
    await follow(page, 'cancel');
    await sees(page, 'The identity provider refused: <b>No</b>');
    await follow(page, 'Use another account');
    const callback = page.waitForRequest(/signed-in\?code/);
    await follow(page, 'ines');
    await sees(page.getByRole('article'), 'Pay $7.00');

    const [session, ...others] = await page.context().cookies(url);
    expect([session, others]).toMatchObject([{ httpOnly: true, sameSite: 'Lax' }, []]);
    expect(
      session.value
        .split('.')
        .map((part) => Buffer.from(part, 'base64url'))
        .join(),
    ).not.toContain('finance');
    const cookie = `${session.name}=${session.value}`;
    const tampered = { cookie: cookie.replace(/\.([\w-]+)$/, `.${'A'.repeat(22)}`) };
    for (const headers of [{ 'sec-fetch-site': 'same-site' }, { origin: issuer }, { origin: 'null' }, tampered]) {
      const denial = { method: 'POST', headers: { cookie, ...headers }, body: '{"verdict":"deny"}' };
      expect((await fetch(`${url}/sso/v1/approvals/${encodeURIComponent(approval.id)}/decision`, denial)).status).toBe(
        401,
      );
    }
    expect((await fetch((await callback).url(), { redirect: 'manual' })).status).toBe(400);
  });

  test('a sign-in that outlasts its ten minutes still lands on the approval', async ({ expect }) => {
    await using at = scene('sso', 'oidc');
    const { path } = await at.ask('pay', { cents: 800 });
    const page = await at.visit(`${url}/sso/${path}`);
    await follow(page, 'Sign in');
    await sees(page, 'barred');
    // The browser does this when a cookie's time is up.
    const expired = (await page.context().cookies(url)).filter(({ expires }) => expires < Date.now() / 1000 + 11 * 60);
    expect(expired).toHaveLength(1);
    await page.context().clearCookies({ name: expired[0].name });
    await follow(page, 'ines');
    await sees(page.getByRole('article'), 'Pay $8.00');
    expect(page.url()).toBe(`${url}/sso/${path}`);
  });

  test('a sign-out in one tab clears the others', async ({ expect }) => {
    await using at = scene('sso', 'oidc');
    const { path } = await at.ask('pay', { cents: 900 });
    const first = await signedIn(at, path, 'ines');
    const second = await first.context().newPage();
    await second.goto(`${url}/sso/inbox`);
    await button(second, 'Sign out').click();
    await sees(first, 'You are not signed in');
    expect(await first.locator('#app').textContent()).not.toMatch(/ines|Pay/);
    await follow(first, 'Sign in');
    await follow(first, 'noor');
    await sees(first.getByRole('article'), 'Pay $9.00');
  });

  test('a page whose cookie has become someone else’s decides nothing, and shows nothing more', async ({ expect }) => {
    await using at = scene('sso', 'oidc');
    const { path, chat } = await at.ask('pay', { cents: 1000 });
    const [first, other] = [await signedIn(at, path, 'ines'), await signedIn(at, path, 'noor')];
    // Its polls are held up, so that the decision is the first request with the new cookie.
    await first.route('**/v1/**', (route) => route.request().method() === 'POST' && route.continue());
    await first.context().addCookies(await other.context().cookies(url));
    const answer = first.waitForResponse(/decision$/);
    await button(first, 'Approve').click();
    expect((await answer).status()).toBe(409);
    await sees(first, 'Someone else is now signed in');
    expect(await first.locator('#app').textContent()).not.toMatch(/ines|Pay/);
    await checkPage(first, 'sign-in-other-user');
    expect((await collect(chat.audit())).filter(({ type }) => type === 'decision')).toEqual([]);
    await first.unrouteAll({ behavior: 'ignoreErrors' });
    await button(first, 'Continue').click();
    await sees(first.getByRole('banner'), 'noor');
    await offersDecision(first);
  });
});

test('tabs that have used up the limit on reading can still decide', async ({ expect }) => {
  await using at = scene('strict');
  const { path, turn } = await at.ask('pay', { cents: 1100 });
  const page = await at.open(at.person('ines', 'finance'), path);
  await offersDecision(page);
  const statuses = await page.evaluate(() =>
    Promise.all(Array.from({ length: 101 }, async () => (await fetch('v1/approvals')).status)),
  );
  expect(statuses).toContain(429);
  await button(page, 'Approve').click();
  await turn.result();
  expect(at.ran()).toMatchObject([{ cents: 1100 }]);
  await sees(page, /Your decision is recorded|Approved by you/);
});
