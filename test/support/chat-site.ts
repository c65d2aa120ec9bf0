import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { Hono } from 'hono';
import { createServer } from 'steadyhand/server';
import { testAgent } from 'steadyhand/testing';
import { afterAll, expect } from 'vitest';
import { launch, visitor } from './browser.ts';

export const markup = (field) => `<img src="/${field}" onerror="alert(1)"><script>alert(2)</script><b>${field}</b>`;

export const button = (scope, name) => scope.getByRole('button', { name, exact: true });

export const sees = (scope, text) => scope.getByText(text).first().waitFor();

export const composer = (page) => page.getByRole('textbox', { name: 'Message', exact: true });

export const card = (page, name) => page.getByRole('region', { name, exact: true });

export async function say(page, text) {
  await composer(page).fill(text);
  await button(page, 'Send').click();
}

/** Waits until the turn under way has ended. */
export const idle = (page) => button(page, 'Stop').waitFor({ state: 'detached' });

/** The chat page under a path prefix, with a worker, a scripted model and a browser, for all the tests of a file. */
export async function chatSite(agents, serverOptions = {}) {
  const scripts = new Map();
  const requests = new Map();
  function script(request) {
    const first = JSON.stringify(request.messages[0].content);
    const [opening, steps] = [...scripts].find(([text]) => first.includes(JSON.stringify(text)));
    requests.set(opening, [...(requests.get(opening) ?? []), request]);
    return typeof steps === 'function' ? steps(request) : steps.shift();
  }
  const [env, browser] = await Promise.all([testAgent({ agents }, { script, claude: { record: false } }), launch()]);
  const server = createServer({
    client: env.client,
    agents: agents.slice(0, 1),
    pages: true,
    authenticate: ({ headers }) => JSON.parse(decodeURIComponent(headers.get('x-user') ?? 'null')),
    ...serverOptions,
  });
  const listener = createHttpServer(getRequestListener(new Hono().mount('/help', server.fetch).fetch));
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${listener.address().port}`;
  afterAll(async () => {
    await browser.close();
    listener.closeAllConnections();
    listener.close();
    await env.close();
  });

  /** One customer with one browser profile. Leaving the scope checks that no page made markup, or called another host. */
  async function customer({ via = origin, path = 'chat', clock = false, ...options } = {}) {
    const user = { id: 'maya.lindqvist', tenant: randomUUID() };
    const extraHTTPHeaders = { 'x-user': encodeURIComponent(JSON.stringify(user)) };
    const { page, context, problems } = await visitor(browser, { origins: [via], extraHTTPHeaders, ...options });
    if (clock) await context.clock.install();
    const url = (to) => `${via}/help/${to}`;
    await page.goto(url(path));
    return {
      page,
      context,
      user,
      url,
      staff: { id: 'e-1', tenant: user.tenant, roles: ['finance', 'support'] },
      open: (id) => page.goto(url(`chat?conversation=${encodeURIComponent(id)}`)),
      async chat() {
        await page.waitForURL(/conversation=/);
        return env.client.conversations.get(new URL(page.url()).searchParams.get('conversation'));
      },
      async [Symbol.asyncDispose]() {
        const made = '.log :is(script, b, img:not([src^="blob:"]))';
        for (const open of context.pages()) expect(await open.locator(made).count()).toBe(0);
        await context.close();
        expect(problems).toEqual([]);
      },
    };
  }

  return {
    env,
    origin,
    customer,
    /** Sets the model's steps for the conversations that open with this text, and gives the text. */
    scripted(text, steps) {
      scripts.set(text, steps);
      return text;
    },
    requestsOf: (text) => requests.get(text) ?? [],
  };
}
