import type { Context, MiddlewareHandler } from 'hono';
import { html } from 'hono/html';
import type { ContentfulStatusCode } from 'hono/utils/http-status';

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  // A blob is a file of the user's own, which the page has fetched or been given.
  "img-src 'self' blob:",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // With no policy allowed, the browser refuses every string that is given to it as markup.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join('; ');

export const PAGE_HEADERS = {
  'content-security-policy': POLICY,
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'x-frame-options': 'DENY',
};

/** The name reaches the sign-in's own pages too. */
export const namedAs =
  (name: string): MiddlewareHandler =>
  (context, next) => {
    context.set('productName', name);
    return next();
  };

/** Every page is at the top level and every URL in it is relative, so the server can be mounted under any prefix. */
export function page(
  context: Context,
  title: string,
  body: ReturnType<typeof html>,
  status: ContentfulStatusCode = 200,
) {
  return context.html(
    html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1, interactive-widget=resizes-content">
<meta name="color-scheme" content="light dark">
<title>${title} · ${context.get('productName')}</title>
<link rel="icon" href="assets/icon.svg">
<link rel="stylesheet" href="assets/app.css">
</head>
<body>${body}</body>
</html>`,
    status,
    { ...PAGE_HEADERS, 'cache-control': 'no-store' },
  );
}
