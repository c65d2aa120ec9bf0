// A bank's agent, a browser and the inbox's servers, shared by the tests of one file.
import { randomUUID } from 'node:crypto';
import { Hono } from 'hono';
import { defineBudget, ToolError } from 'steadyhand';
import { connect } from 'steadyhand/client';
import { sqlRecord } from 'steadyhand/record';
import { createServer } from 'steadyhand/server';
import { call, testAgent } from 'steadyhand/testing';
import { afterAll, expect } from 'vitest';
import { z } from 'zod';
import { agent, tool } from './agents.ts';
import { launch, visitor } from './browser.ts';
import { listen, scriptsByFirstMessage } from './http-api.ts';
import { newSqliteUrl } from './record.ts';

export const markup = (field) => `<img src="/${field}" onerror="alert(1)"><script>alert(2)</script><b>${field}</b>`;

export const button = (scope, name) => scope.getByRole('button', { name, exact: true });
export const link = (scope, name) => scope.getByRole('link', { name });
export const sees = (scope, text) => scope.getByText(text).first().waitFor();

function bankTools(ran, prices) {
  const finance = { by: { role: 'finance' } };
  const describe = ({ cents, to }) =>
    `Pay ${(cents / 100).toLocaleString('en-US', { style: 'currency', currency: 'USD' })} to ${to}.`;
  const payment = (name, approval, more = {}) =>
    tool(name, {
      effect: 'write',
      inputSchema: z.looseObject({
        to: z.string().default('Harbor Roofing'),
        cents: z.int().positive(),
        memo: z.unknown().optional(),
        pin: z.string().optional(),
      }),
      approval,
      run(input, { user }) {
        if (input.to === 'Closed account') throw new ToolError('The account is closed.');
        if (input.to === 'Nowhere') throw new ToolError('No answer.', { outcome: 'unknown' });
        ran.push({ tenant: user.tenant, input });
        return 'Paid.';
      },
      ...more,
    });
  const refunds = defineBudget({ name: 'refunds', per: 'tenant', limit: 100, over: { role: 'finance' } });
  const payouts = defineBudget({ name: 'payouts', per: 'user', limit: 500_000, window: '24h' });
  const large = { by: { role: 'finance', count: 2 }, when: ({ cents }) => cents > 100_000 };
  return [
    payment('pay', [{ ...finance, describe }, large], {
      secret: ['pin'],
      spends: [{ budget: payouts, amount: ({ cents }) => cents }],
    }),
    payment('pay_abroad', [
      { ...finance, describe },
      { by: { role: 'director' }, when: ({ cents }) => cents > 100_000 },
    ]),
    payment('pay_memo', { ...finance, describe, editable: ['memo'] }),
    payment('pay_today', { ...finance, describe, expiresIn: '50 minutes' }),
    payment('pay_bill', finance),
    payment('pay_back', { ...finance, describe }, { spends: [{ budget: refunds, amount: ({ cents }) => cents }] }),
    tool('read_mail', { untrusted: true, run: () => 'Refund order A17.' }),
    tool('refund', {
      effect: 'write',
      terms: (_, { user }) => ({ cents: prices.get(user.tenant), item: markup('terms') }),
      approval: { by: 'user', editable: false },
      spends: [{ budget: refunds, amount: (_, { terms }) => terms.cents }],
    }),
    tool('wire', {
      effect: 'write',
      key: ({ to }) => to,
      run: () => Promise.reject(new ToolError('No answer.', { outcome: 'unknown' })),
    }),
  ];
}

/** The inbox is served twice from behind a proxy: under `/recorded` with a record, and under `/plain` without. */
export async function inboxStage(config = {}) {
  const [ran, prices, cleanUps, origins] = [[], new Map(), [], []];
  const record = sqlRecord({ url: newSqliteUrl((remove) => cleanUps.push(remove)) });
  const { script, messageFor } = scriptsByFirstMessage();
  const app = new Hono();
  const [env, browser, site] = await Promise.all([
    testAgent({ agents: [agent(bankTools(ran, prices), { name: 'bank' })], record, ...config }, { script }),
    launch(),
    listen(app.fetch),
  ]);
  const clients = { recorded: env.client, plain: await connect({ temporal: env.temporal, record: false }) };
  const authenticate = ({ headers }) => JSON.parse(decodeURIComponent(headers.get('x-proxy-user') ?? 'null'));
  const mount = (name, options) =>
    app.mount(
      `/${name}`,
      createServer({
        client: env.client,
        agents: [],
        pages: true,
        authenticate,
        onError() {},
        onDecisionRefused() {},
        ...options,
      }).fetch,
    );
  for (const [name, client] of Object.entries(clients)) mount(name, { client });
  origins.push(site.url);
  afterAll(async () => {
    await browser.close();
    site.close();
    await clients.plain.close();
    await env.close();
    await record.close();
    for (const cleanUp of cleanUps) cleanUp();
  });

  /** Each test has a tenant of its own, and so an inbox of its own. */
  function scene(server = 'plain', tenant = randomUUID()) {
    const visitors = [];
    const person = (id, ...roles) => ({ id, roles, tenant });
    async function visit(url, options = {}) {
      const one = await visitor(browser, { origins, viewport: { width: 1280, height: 800 }, ...options });
      visitors.push(one);
      await one.page.goto(url);
      return one.page;
    }
    async function begin(steps, customer = 'maya.okafor') {
      const chat = await env.start({ user: person(customer), id: `a/b ?#%&${randomUUID()}` });
      return { chat, turn: await chat.send(messageFor(...steps, 'Done.')) };
    }
    return {
      tenant,
      person,
      visit,
      begin,
      open: (user, path = 'inbox', options = {}) =>
        visit(`${site.url}/${server}/${path}`, {
          extraHTTPHeaders: { 'x-proxy-user': encodeURIComponent(JSON.stringify(user)) },
          ...options,
        }),
      ran: () => ran.filter((one) => one.tenant === tenant).map(({ input }) => input),
      /** `after` is what the model goes on to say. */
      async ask(name, input, { customer, after = [] } = {}) {
        const { chat, turn } = await begin([call(name, input), ...after], customer);
        const [approval] = await env.waitForApprovals(chat);
        const decide = (by, decision = {}) =>
          env.client.approvals.decide(approval.id, {
            verdict: 'approve',
            approver: person(by, 'finance'),
            ...decision,
          });
        return { chat, turn, approval, decide, path: `inbox?approval=${encodeURIComponent(approval.id)}` };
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
  return { env, scene, prices, mount, origins, url: site.url };
}
