import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Hono } from 'hono';
import { etag } from 'hono/etag';
import { html } from 'hono/html';
import type { ServerSettings } from '../options.ts';
import { paletteOf, styleOf } from './page-colors.ts';
import { namedAs, PAGE_HEADERS, page } from './page-html.ts';

const PAGES = { inbox: 'Inbox', chat: 'Chat' };

const ASSETS = {
  'app.js': 'text/javascript; charset=utf-8',
  'app.css': 'text/css; charset=utf-8',
  'icon.svg': 'image/svg+xml',
};

function inColor(name: string, source: string, color: string | undefined): string {
  if (color && name === 'app.css') return source + styleOf(color);
  return color && name === 'icon.svg' ? source.replace(/#[\da-f]{6}/, paletteOf(color, 'light').accent) : source;
}

/** The pages hold no data, so they need no sign-in themselves: all that they show comes from the API. */
export function pageRoutes({ signIn, branding = {}, limits }: ServerSettings): Hono {
  const routes = new Hono();
  const { name: productName = 'Steadyhand', greeting, color } = branding;
  const product = JSON.stringify({ name: productName, greeting, fileBytes: limits.fileBytes });
  routes.use(namedAs(productName));
  const offer = JSON.stringify(signIn?.offer ?? { kind: 'external' });
  routes.get('/', (context) => context.redirect(`./${context.req.path.split('/').at(-1) || '.'}/inbox`));
  for (const [name, title] of Object.entries(PAGES)) {
    const body = html`<div id="app" data-page="${name}" data-sign-in="${offer}" data-product="${product}"></div>
<noscript>This page needs JavaScript.</noscript>
<script type="module" src="assets/app.js"></script>`;
    routes.get(`/${name}`, (context) => page(context, title, body));
    routes.get(`/${name}/`, (context) => context.redirect(`../${name}${new URL(context.req.url).search}`));
  }
  for (const [name, type] of Object.entries(ASSETS)) {
    const file = join(dirname(fileURLToPath(import.meta.url)), '../pages', name);
    routes.get(`/assets/${name}`, etag(), async (context) =>
      context.body(inColor(name, await readFile(file, 'utf8'), color), 200, {
        ...PAGE_HEADERS,
        'content-type': type,
        'cache-control': 'no-cache',
      }),
    );
  }
  return signIn?.routes ? routes.route('/', signIn.routes) : routes;
}
