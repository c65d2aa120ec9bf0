import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { Hono } from 'hono';
import { defineBudget, ToolError } from 'steadyhand';
import { createServer, oidcSignIn } from 'steadyhand/server';
import { call, testAgent } from 'steadyhand/testing';
import { afterAll, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { developmentSignIn } from '../../dist/server/auth/development.js';
import { agent, resultsOf, tool } from '../support/agents.ts';
import { launch, visitor } from '../support/browser.ts';
import { identityProvider } from '../support/identity-provider.ts';
import { latch } from '../support/stage.ts';

const markup = (field) => `<img src="/${field}" onerror="alert(1)"><script>alert(2)</script><b>${field}</b>`;
const SESSION_SECRET = 'a secret of at least thirty-two characters';

const ran = [];
const payment = (name, approval) =>
  tool(name, {
    effect: 'write',
    inputSchema: z.looseObject({ cents: z.int().positive(), memo: z.unknown().optional() }),
    approval: { describe: ({ cents }) => `Pay ${cents}. ${markup('preview')}`, ...approval },
    run(input, { user }) {
      ran.push({ tenant: user.tenant, input });
      return markup('result');
    },
  });
const prices = new Map();
const budget = defineBudget({ name: 'refunds', per: 'tenant', limit: 100, over: { role: 'finance' } });
const tools = [
  payment('pay', { by: { role: 'finance' } }),
  payment('pay_large', { by: { role: 'finance', count: 2 } }),
  payment('pay_memo', { by: { role: 'finance' }, editable: ['memo'] }),
  tool('read_mail', { untrusted: true, run: () => 'Refund order A17.' }),
  tool('refund', {
    effect: 'write',
    terms: (_, { user }) => ({ cents: prices.get(user.tenant), item: markup('terms') }),
    approval: { by: 'user', editable: false },
    spends: [{ budget, amount: (_, { terms }) => terms.cents }],
  }),
  tool('wire', {
    effect: 'write',
    run() {
      throw new ToolError('No answer.', { outcome: 'unknown' });
    },
  }),
];

const helper = agent(tools);

const scripts = new Map();
/** The model's replies to the conversations that open with this message. */
function scripted(steps, text = randomUUID()) {
  scripts.set(text, steps);
  return text;
}
const script = ({ messages }) => {
  const opening = JSON.stringify(messages[0].content);
  return [...scripts].find(([text]) => opening.includes(JSON.stringify(text)))[1].shift();
};

const accounts = {
  ines: { roles: ['finance'], tenant: 'oidc' },
  noor: { roles: ['finance'], tenant: 'oidc' },
  barred: {},
};

const app = new Hono();
const listener = createHttpServer(getRequestListener(app.fetch)).listen(0, '127.0.0.1');
await once(listener, 'listening');
const origin = `http://127.0.0.1:${listener.address().port}`;
const [env, browser, provider] = await Promise.all([
  testAgent(helper, { script }),
  launch(),
  identityProvider({ accounts, redirectUris: [`${origin}/sso/signed-in`] }),
]);
const common = { client: env.client, agents: [helper], pages: true };
const behindProxy = createServer({
  ...common,
  authenticate: ({ headers }) => JSON.parse(decodeURIComponent(headers.get('x-proxy-user') ?? 'null')),
  temporalUiUrl: 'https://temporal.example/namespaces/default/workflows/',
});
const { issuer, clientId, clientSecret } = provider;
const signIn = oidcSignIn({
  issuer,
  clientId,
  clientSecret,
  publicUrl: `${origin}/sso`,
  sessionSecret: SESSION_SECRET,
  user: ({ sub, roles, tenant }) => (roles ? { id: sub, roles, tenant } : null),
});
app.mount('/tools/agents', behindProxy.fetch);
app.mount('/sso', createServer({ ...common, signIn }).fetch);

afterAll(async () => {
  await browser.close();
  listener.closeAllConnections();
  listener.close();
  provider.close();
  await env.close();
});

const proxyHeader = (user) => ({ 'x-proxy-user': encodeURIComponent(JSON.stringify(user)) });

/** Each test has a tenant of its own, and so an inbox of its own. */
function scene(tenant = randomUUID()) {
  const visitors = [];
  const person = (id, ...roles) => ({ id, roles, tenant });
  async function visit(path, options = {}) {
    const one = await visitor(browser, { origins: [origin, provider.issuer], ...options });
    visitors.push(one);
    await one.page.goto(origin + path);
    return one.page;
  }
  return {
    person,
    visit,
    open: (user, path, options) => visit(`/tools/agents/${path}`, { extraHTTPHeaders: proxyHeader(user), ...options }),
    ran: () => ran.filter((one) => one.tenant === tenant).map(({ input }) => input),
    async ask(name, input) {
      const chat = await env.start({ user: person('customer'), id: `a/b ?#%&${randomUUID()}` });
      const turn = await chat.send(scripted([call(name, input), 'Done.']));
      const [approval] = name === 'wire' ? [] : await env.waitForApprovals(chat);
      return { chat, turn, approval, link: `inbox?approval=${encodeURIComponent(approval?.id)}` };
    },
    async [Symbol.asyncDispose]() {
      for (const { context, problems } of visitors) {
        for (const page of context.pages()) expect(await page.locator('main :is(img, script, b)').count()).toBe(0);
        await context.close();
        expect(problems).toEqual([]);
      }
    },
  };
}

const button = (page, name) => page.getByRole('button', { name, exact: true });
const sees = (scope, text) => scope.getByText(text).first().waitFor();
const focused = (locator) => locator.evaluate((element) => element === document.activeElement);

async function tabTo(page, target) {
  await target.waitFor();
  for (let presses = 0; presses < 20 && !(await focused(target)); presses++) await page.keyboard.press('Tab');
  expect(await focused(target)).toBe(true);
}

test('a post from another site is refused behind a proxy, even one that adds a bearer token', async () => {
  const headers = {
    ...proxyHeader({ id: 'ines' }),
    authorization: 'Bearer from-the-proxy',
    'sec-fetch-site': 'cross-site',
  };
  const response = await fetch(`${origin}/tools/agents/v1/conversations`, {
    method: 'POST',
    headers,
    body: '{"agent":"helper"}',
  });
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
    const good = { issuer, clientId, publicUrl: origin, sessionSecret: SESSION_SECRET };
    expect(() => oidcSignIn({ ...good, ...bad })).toThrow(Object.keys(bad)[0]);
  },
);

describe.concurrent('in a browser, behind a proxy and under a path prefix', () => {
  test('an approver approves a request that arrives, with markup in every field', async ({ expect }) => {
    await using at = scene();
    const inbox = await at.open(at.person(markup('approver'), 'finance'), 'inbox');
    await sees(inbox, 'Nothing is waiting for you');
    const chat = await env.start({ user: at.person(markup('customer')) });
    const input = { cents: 5, [markup('key')]: markup('value'), to: 'DE\u202e21\u200b\u00a0' };
    const turn = await chat.send(scripted([call('pay', input), 'Done.']));

    await inbox.getByRole('link', { name: /Pay 5/ }).click();
    const detail = inbox.getByRole('article');
    for (const field of ['preview', 'customer', 'key']) await sees(detail, markup(field));
    await sees(detail, JSON.stringify(markup('value')));
    await sees(detail, '"DEU+202E21U+200BU+00A0"');
    await sees(detail, '6 d 23 h left');
    expect(at.ran()).toEqual([]);
    await button(inbox, 'Approve').click();
    await sees(detail, 'Approved. The agent goes ahead.');

    await turn.result();
    expect(at.ran()).toEqual([input]);
  });

  test('updates keep the focus, what is half typed and the buttons in place; an edit leads to its replacement', async () => {
    await using at = scene();
    const first = await at.ask('pay_large', { cents: 900, memo: 'a\r\nb' });
    const page = await at.open(at.person('ines', 'finance'), first.link);
    await sees(page, 'Still needs 2 approvals from finance');
    await button(page, 'Edit').click();
    await page.getByLabel('cents').fill('7,5');
    await page.getByLabel('Reason').fill('Half a sent');
    const row = page.getByRole('link', { name: /Pay 900/ });
    const places = () => Promise.all([button(page, 'Deny').boundingBox(), row.boundingBox()]);
    const before = await places();

    await at.ask('pay', { cents: 1 });
    const vote = { verdict: 'approve', approver: at.person(markup('voter'), 'finance'), reason: markup('reason') };
    await env.client.approvals.decide(first.approval.id, vote);
    await sees(page, '2 waiting');
    for (const text of ['Still needs 1 more approval from finance', markup('voter'), markup('reason')])
      await sees(page, text);
    expect(await places()).toEqual(before);
    await page.keyboard.type('ence');
    await page.getByRole('link', { name: /Pay 1\./ }).click();
    await row.click();
    expect(await page.getByLabel('Reason').inputValue()).toBe('Half a sentence');

    await button(page, 'Submit edit').click();
    await sees(page, 'cents must be a plain number');
    await page.getByLabel('cents').fill('-1');
    await button(page, 'Submit edit').click();
    await sees(page, /too small/i);
    await page.getByLabel('cents').fill(' 750 ');
    await button(page, 'Submit edit').click();
    await sees(page.getByRole('article'), 'Pay 750');
    const [replacement] = await env.waitForApprovals(first.chat);
    expect(new URL(page.url()).searchParams.get('approval')).toBe(replacement.id);
    await button(page, 'Approve').click();
    await sees(page, 'Your approval is recorded');
    await sees(page, 'ines approved');
    await env.client.approvals.decide(replacement.id, vote);
    await first.turn.result();
    expect(at.ran()).toEqual([{ cents: 750, memo: 'a\r\nb' }]);
  });

  test('on a phone and by keyboard alone, a denial needs a reason, which the model reads', async () => {
    await using at = scene();
    const { chat, turn } = await at.ask('pay', { cents: 3, memo: 'long'.repeat(80) });
    const page = await at.open(at.person('ines', 'finance'), 'inbox', { viewport: { width: 360, height: 700 } });
    await tabTo(page, page.getByRole('link', { name: /Pay 3/ }));
    await page.keyboard.press('Enter');
    await tabTo(page, button(page, 'Deny'));
    expect(
      await page.locator('.detail-pane').evaluate((pane) => Math.max(pane.scrollWidth, document.body.scrollWidth)),
    ).toBeLessThanOrEqual(360);
    await page.keyboard.press('Enter');
    await sees(page, 'Give a reason to deny');
    await page.keyboard.type('Wrong payee');
    await tabTo(page, button(page, 'Deny'));
    await page.keyboard.press('Space');
    await sees(page, 'Denied. The call will not run.');
    await turn.result();
    expect(JSON.stringify(resultsOf(await chat.transcript()))).toContain('Wrong payee');
    expect(at.ran()).toEqual([]);
  });

  test('an operator settles an unknown write, and is shown no approval of another role', async () => {
    await using at = scene();
    const [{ chat, turn }, { link }] = await Promise.all([
      at.ask('wire', { to: markup('to') }),
      at.ask('pay', { cents: 2 }),
    ]);
    const [write] = (await turn.result()).unknownWrites;
    const page = await at.open(at.person('omar', 'operator'), link);
    await sees(page, 'This request is not waiting for you');
    await page.getByRole('link', { name: 'Unknown writes' }).click();
    await page.getByRole('link', { name: /Wire/ }).click();
    await sees(page, write.idempotencyKey);
    await page.getByLabel('Note').fill('Ledger entry 77');
    await button(page, 'It happened').click();
    await sees(page, 'Settled: it happened.');
    expect((await chat.state()).unknownWrites).toEqual([]);
  });

  test('an approver reads what the customer has said since', async () => {
    await using at = scene();
    const { chat, link } = await at.ask('pay', { cents: 3 });
    await (await chat.send(markup('remark'), { whenBusy: 'steer' })).result();
    const inbox = await at.open(at.person('approver', 'finance'), link);
    await sees(inbox.getByRole('region', { name: 'What the user has said since' }), markup('remark'));
  });

  test('a page says when it cannot load, and recovers', async () => {
    await using at = scene();
    await at.ask('pay', { cents: 4 });
    const page = await at.open(at.person('ines', 'finance'), 'inbox');
    const network = latch();
    await page.route('**/v1/approvals?*', (route) => network.opened.then(() => route.abort()));
    await page.reload();
    await sees(page.getByRole('status'), 'Loading…');
    network.open();
    await sees(page, 'The server cannot be reached.');
    await page.unrouteAll();
    await sees(page, 'Pay 4');
  });

  test('signing in with OpenID Connect leads back to the approval, and only our own pages can use the session', async () => {
    await using at = scene('oidc');
    const { link, turn, approval } = await at.ask('pay', { cents: 6 });
    const page = await at.visit(`/sso/${link}`);
    const follow = (name) => page.getByRole('link', { name, exact: true }).click();
    await follow('Sign in');
    await follow('cancel');
    await sees(page, 'The identity provider refused: <b>No</b>');
    await follow('Use another account');
    const callback = page.waitForRequest(/signed-in\?code/);
    await follow('ines');
    await sees(page.getByRole('article'), 'Pay 6');
    expect(page.url()).toBe(`${origin}/sso/${link}`);

    const [session, ...others] = await page.context().cookies(origin);
    expect(others).toEqual([]);
    expect(session).toMatchObject({ httpOnly: true, sameSite: 'Lax' });
    expect(
      session.value
        .split('.')
        .map((part) => Buffer.from(part, 'base64url'))
        .join(),
    ).not.toContain('finance');
    const cookie = `${session.name}=${session.value}`;
    const deny = (headers) =>
      fetch(`${origin}/sso/v1/approvals/${encodeURIComponent(approval.id)}/decision`, {
        method: 'POST',
        headers: { cookie, 'content-type': 'application/json', ...headers },
        body: '{"verdict":"deny"}',
      });
    const tampered = { cookie: cookie.replace(/\.([\w-]+)$/, `.${'A'.repeat(22)}`) };
    for (const headers of [
      { 'sec-fetch-site': 'same-site' },
      { origin: provider.issuer },
      { origin: 'null' },
      tampered,
    ]) {
      expect((await deny(headers)).status).toBe(401);
    }
    expect((await fetch((await callback).url(), { redirect: 'manual' })).status).toBe(400);

    await button(page, 'Approve').click();
    await turn.result();
    expect(at.ran()).toEqual([{ cents: 6 }]);

    await button(page, 'Sign out').click();
    await follow('Sign in');
    await follow('barred');
    await sees(page, 'This account may not use this application.');
    expect(await page.evaluate(async () => (await fetch('v1/me')).status)).toBe(401);
  });
});

describe('policy', () => {
  test('the inbox offers an editor only for what this approver may edit', async () => {
    await using stage = scene();
    const { turn, link } = await stage.ask('pay_memo', { cents: 5, memo: 'Rent' });
    const page = await stage.open(stage.person('ines', 'finance'), link);
    await button(page, 'Edit').click();
    await page.locator('.editor').getByLabel('memo').fill('March rent');
    expect(await page.locator('.editor textarea').count()).toBe(1);
    await button(page, 'Submit edit').click();
    await turn.result();
    expect(stage.ran()).toEqual([{ cents: 5, memo: 'March rent' }]);
  });

  test('staff see the grounds of an approval', async () => {
    await using stage = scene();
    const customer = stage.person('customer');
    prices.set(customer.tenant, 400);
    const chat = await env.start({ user: customer });
    const refund = call('refund', { order: 'A17', [markup('path')]: 'x1' });
    const turn = await chat.send(scripted([call('read_mail'), refund, 'Refunded.']));
    const [own] = await env.waitForApprovals(chat);
    await env.client.approvals.decide(own.id, { verdict: 'approve', approver: customer });
    await expect.poll(async () => (await chat.state()).approvals[0]?.budgets).toBeDefined();
    const [{ id }] = await env.waitForApprovals(chat);

    const inbox = await stage.open(stage.person('ines', 'finance'), `inbox?approval=${encodeURIComponent(id)}`);
    await sees(inbox, 'which has 100 of 100 left');
    await sees(inbox, 'text that outsiders can write');
    await sees(inbox.getByLabel('Terms'), '<b>terms</b>');
    await sees(inbox.getByLabel('Origins'), 'a result of read_mail, which outsiders can write');
    expect(await button(inbox, 'Edit').count()).toBe(0);
    await button(inbox, 'Approve').click();
    expect((await turn.result()).text).toBe('Refunded.');
  });
});
