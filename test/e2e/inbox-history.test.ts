// The inbox page with a record, in a browser.
import { createServer } from 'steadyhand/server';
import { call, testAgent } from 'steadyhand/testing';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { agent, tool } from '../support/agents.ts';
import { launch, visitor } from '../support/browser.ts';
import { listen, scriptsByFirstMessage } from '../support/http-api.ts';
import { testRecord } from '../support/record.ts';

const MARKUP = '<img src="/x" onerror="alert(1)">';
const ines = { id: 'ines', roles: ['finance', 'operator'] };

test('an approver searches, decides on exact arguments, and reads what became of each call', async () => {
  const { record, log } = testRecord();
  const pay = tool('pay', {
    effect: 'write',
    inputSchema: z.object({ to: z.string(), pin: z.string() }),
    secret: ['pin'],
    approval: { by: { role: 'finance' }, describe: ({ to }) => `Pay ${to}` },
    run: ({ to }) => (to === 'Nowhere' ? Promise.reject(new Error('Connection lost.')) : 'Paid.'),
  });
  const { script, messageFor } = scriptsByFirstMessage();
  const [env, browser] = await Promise.all([testAgent({ agents: [agent([pay])], record }, { script }), launch()]);
  const server = await listen(
    createServer({ client: env.client, agents: [], pages: true, authenticate: () => ines }).fetch,
  );
  onTestFinished(async () => {
    await browser.close();
    server.close();
    await env.close();
  });
  for (let n = 0; n < 60; n++)
    await log()
      .request('a', 'refund', { order: `A${n}` })
      .ask('a', '1')
      .send();
  for (const to of [`Müller ${MARKUP}`, 'Nowhere'])
    await (await env.start()).send(messageFor(call('pay', { to, pin: '4711' }), 'Done.'));

  const { page, problems } = await visitor(browser, { origins: [server.url] });
  const sees = (text, scope = page) => scope.getByText(text).first().waitFor();
  const [detail, search] = [page.getByRole('article'), page.getByLabel('Search')];
  const follow = (name) => page.getByRole('link', { name }).click();
  const press = (name) => page.getByRole('button', { name, exact: true }).click();
  await page.goto(`${server.url}/inbox`);
  await sees('62 waiting');
  await expect.poll(() => page.title()).toMatch(/^\(62\)/);

  await search.fill(' MÜLLER ');
  await sees('1 of 62 waiting');
  await follow(/Pay Müller/);
  await sees('"4711"', detail);
  const linkInNotice = page.url();
  await page.screenshot({ path: '/tmp/stream-w.png' });
  await press('Approve');
  await sees('0 of 61 waiting');
  await search.fill('4711');
  await sees('Nothing that waits matches');
  await search.fill('nowhere');
  await follow(/Pay Nowhere/);
  await sees('Pay Nowhere', detail);
  await press('Approve');

  await search.fill('');
  await follow('Unknown writes 1');
  await follow(/Nowhere/);
  await page.getByLabel('Note').fill(MARKUP);
  await press('It happened');
  await sees('Settled: it happened.');
  await follow('History');
  await follow(/Happened/);
  await sees(MARKUP, detail);

  await follow(/^Approvals/);
  await follow(/Happened.*Pay Nowhere/);
  await sees('Approved, and the call gave no answer. An operator found that it happened.', detail);
  await page.screenshot({ path: '/tmp/stream-h.png' });
  await search.fill('müller');
  await expect.poll(() => page.locator('.row').allTextContents()).toEqual([expect.stringMatching(/Done.*Müller/)]);

  await page.goto(linkInNotice);
  for (const text of ['Approved, and the call succeeded.', 'ines approved', '"[secret]"']) await sees(text, detail);
  expect([await page.locator('main img').count(), problems]).toEqual([0, []]);
});
