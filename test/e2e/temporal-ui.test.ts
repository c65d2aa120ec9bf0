import { call, startDevServer, testAgent } from 'steadyhand/testing';
import { expect, test } from 'vitest';
import { agent, resultsOf, tool } from '../support/agents.ts';
import { launch } from '../support/browser.ts';

const MARKUP = '` ```\n# Heading <img src=x> [link](http://127.0.0.1/) **bold** \u202e';

test("in Temporal's own UI a conversation reads as a story, and its JSON approves the call", async ({
  onTestFinished,
}) => {
  const [server, browser] = await Promise.all([startDevServer({ ui: true }), launch()]);
  onTestFinished(() => Promise.all([browser.close(), server.stop()]));
  const pay = tool('pay', { effect: 'write', approval: { by: { role: 'finance' }, describe: ({ memo }) => memo } });
  await using env = await testAgent(agent([tool('look'), pay]), {
    temporal: { address: server.address },
    script: [call('look'), call('pay', { memo: MARKUP }), 'Done'],
  });
  const chat = await env.start({ id: 'a `ticket`' });
  const turn = await chat.send('Go');
  await env.waitForApprovals(chat);

  const page = await browser.newPage();
  await page.route(
    (url) => url.origin !== server.uiUrl,
    (route) => route.abort(),
  );
  await page.goto(`${server.uiUrl}/namespaces/default/workflows/${encodeURIComponent(chat.id)}`);
  for (const summary of ['Turn 1, round 1: ask the model', 'Turn 1, round 1: read', 'Wait for approval of pay']) {
    await page.getByText(summary).first().waitFor({ state: 'attached' });
  }
  await page.getByRole('tab', { name: 'User Metadata' }).click();
  const details = async () => {
    for (const frame of page.frames()) if (await frame.getByText('So far:').count()) return frame;
  };
  await expect.poll(details).toBeDefined();
  const frame = await details();
  expect(await frame.locator('body').innerText()).toMatch(
    /1 turn, 2 calls, \d+ tokens.*\$0\.\d+.*role "finance" to approve pay.*\*\*bold\*\*/s,
  );
  expect(await frame.locator('img, a, h1').count()).toBe(0);
  const decision = await frame.locator('pre').innerText();

  await page.getByRole('button', { name: 'More Actions' }).click();
  await page.getByText('Send a Signal').filter({ visible: true }).click();
  const dialog = page.locator('dialog[open]');
  await dialog.getByTestId('signal-select-button').click();
  await dialog.getByRole('option', { name: /^decision/ }).click();
  await dialog.locator('.cm-content').fill(decision.replace('YOUR-ID', 'e-4'));
  await dialog.getByRole('button', { name: 'Submit' }).click();

  expect((await turn.result()).status).toBe('answered');
  expect(resultsOf(await chat.transcript()).at(-1).content).toBe('pay done');
});
