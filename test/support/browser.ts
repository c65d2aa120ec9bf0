import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { PATIENCE_MS } from './patience.ts';

const onPath = ['chromium', 'chromium-browser', 'google-chrome']
  .flatMap((name) => (process.env.PATH ?? '').split(delimiter).map((directory) => join(directory, name)))
  .find(existsSync);
const executablePath = process.env.STEADYHAND_TEST_CHROMIUM?.trim() || onPath;

export function launch() {
  if (executablePath) return chromium.launch({ executablePath });
  throw new Error('No Chromium was found. Put chromium on PATH, or set STEADYHAND_TEST_CHROMIUM to its executable.');
}

/** A browser profile of its own. `problems` collects policy violations, script errors, dialogs and outside requests. */
export async function visitor(browser, { origins, ...options }) {
  const context = await browser.newContext(options);
  context.setDefaultTimeout(PATIENCE_MS);
  const problems = [];
  await context.exposeFunction('reportViolation', (what) => problems.push(`CSP: ${what}`));
  await context.addInitScript(() =>
    addEventListener('securitypolicyviolation', (event) =>
      reportViolation(`${event.violatedDirective} ${event.blockedURI}`),
    ),
  );
  context.on(
    'request',
    (request) => origins.includes(new URL(request.url()).origin) || problems.push(`Request: ${request.url()}`),
  );
  context.on('weberror', (error) => problems.push(`Error: ${error.error().stack}`));
  context.on('dialog', (dialog) => {
    problems.push(`Dialog: ${dialog.message()}`);
    dialog.dismiss();
  });
  return { page: await context.newPage(), context, problems };
}
