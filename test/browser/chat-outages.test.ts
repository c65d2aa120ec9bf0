import { existsSync, readFileSync } from 'node:fs';
import { call, fault, reply } from 'steadyhand/testing';
import { describe, expect, test } from 'vitest';
import { checkPage } from '../support/accessibility.ts';
import { agent, tool } from '../support/agents.ts';
import { button, card, chatSite, idle, say, sees } from '../support/chat-site.ts';
import { flakyProxy } from '../support/flaky-proxy.ts';
import { poll } from '../support/poll.ts';

const tools = [tool('pay', { effect: 'write', approval: { by: 'user' } }), tool('get_exchange_rate')];
const helper = agent(tools, {
  reveal: { thinking: true },
  retry: { maximumAttempts: 1_000, initialInterval: 200, maximumInterval: 500 },
});
const { env, origin, customer, scripted, requestsOf } = await chatSite([helper], { onError() {} });

const shown = (page) => page.getByRole('log').locator('.user, .markdown').allTextContents();

describe.concurrent('the chat page on a bad connection', () => {
  test('while the API answers 529 or 500, it says that the service has trouble and is being retried', async () => {
    await using maya = await customer();
    const { page } = maya;
    let [isDown, tries] = [true, 0];
    await say(
      page,
      scripted('Are you there?', () => (isDown ? fault.status(tries++ % 2 ? 500 : 529) : 'I am back.')),
    );
    await sees(page, 'The assistant is having trouble at the moment. We keep trying');
    await page.reload();
    await sees(page, 'The assistant is having trouble');
    await checkPage(page, 'model-trouble');
    isDown = false;
    await sees(page.getByRole('log'), 'I am back.');
    expect(await page.getByText('having trouble').count()).toBe(0);
  });

  test('it reconnects when a proxy keeps the stream open but passes nothing', async () => {
    await using proxy = await flakyProxy(origin);
    await using maya = await customer({ via: proxy.origin, clock: true });
    const { page } = maya;
    await say(page, scripted('Any news?', ['Not yet.', 'It has shipped.']));
    await sees(page.getByRole('log'), 'Not yet.');
    await idle(page);
    proxy.stallStreams();
    await (await (await maya.chat()).tell('Order A17 has shipped.')).result();
    expect(await shown(page)).toEqual(['Any news?', 'Not yet.']);
    const resumed = page.waitForRequest(/events$/);
    await page.clock.fastForward(36_000);
    expect(Number((await resumed).headers()['last-event-id'])).toBeGreaterThan(0);
    await poll(() => shown(page)).toEqual(['Any news?', 'Not yet.', 'It has shipped.']);
  });

  test('a message whose answer is lost is sent once, and a card and streamed text outlast drops', async () => {
    await using proxy = await flakyProxy(origin);
    await using maya = await customer({ via: proxy.origin });
    const { page } = maya;
    const lost = new Set();
    proxy.plan = ({ method, url }) => {
      if (method !== 'POST' || lost.has(url) || !/(conversations|messages)$/.test(url)) return undefined;
      lost.add(url);
      return { after: 1, fault: 'drop' };
    };
    await say(page, scripted('Pay once', [call('pay'), fault.stall('That has been paid')]));
    await button(page, 'Confirm').waitFor();
    await page.locator('.pending').waitFor({ state: 'detached' });
    await poll(() => lost.size).toBe(2);
    proxy.plan = ({ url }) => (url.endsWith('/events') ? { after: 1, fault: 'drop' } : undefined);
    await maya.context.setOffline(true);
    proxy.dropStreams();
    await sees(page, 'The connection was lost. Reconnecting…');
    await checkPage(page, 'reconnecting');
    proxy.plan = () => undefined;
    await maya.context.setOffline(false);
    await button(page, 'Confirm').click();
    await sees(page, 'That has been paid');
    const resumed = page.waitForResponse(/events$/);
    proxy.dropStreams();
    await resumed;
    await poll(() => page.locator('.user, .markdown').allTextContents()).toEqual(['Pay once', 'That has been paid']);
    await sees(card(page, 'Pay'), 'Done');
    await button(page, 'Stop').click();
    await idle(page);
    expect(
      (await (await maya.chat()).transcript()).filter(({ content }) => JSON.stringify(content).includes('Pay once')),
    ).toHaveLength(1);
    expect(await page.getByText('Reconnecting').count()).toBe(0);
  });

  test('a reply that is streamed across dropped connections arrives whole, and once', async () => {
    await using proxy = await flakyProxy(origin);
    await using maya = await customer({ via: proxy.origin });
    const { page } = maya;
    const words = Array.from({ length: 30 }, (_, word) => `wörd${word}`).join(' ');
    proxy.plan = ({ url }) => (url.endsWith('/events') && proxy.faults < 4 ? { after: 230, fault: 'drop' } : undefined);
    await say(page, scripted('Count slowly', [reply({ content: words, chunkDelayMs: 30 })]));
    await sees(page.getByRole('log'), 'wörd29');
    await idle(page);
    expect([await page.locator('.markdown').allTextContents(), proxy.faults]).toEqual([[words], 4]);
  });
});

const RECORDINGS = new URL('../../../shared/data/recordings/', import.meta.url);

/** A recording's responses as steps, and what their bytes say, read without any of the product's code. */
function recorded(name) {
  const { exchanges } = JSON.parse(readFileSync(new URL(`${name}.json`, RECORDINGS), 'utf8'));
  const lines = exchanges.flatMap(({ sse }) => sse.split('\n')).filter((line) => line.startsWith('data:'));
  const deltas = lines.flatMap((line) => JSON.parse(line.slice(5)).delta ?? []);
  return {
    steps: exchanges.map(({ sse }) => fault.raw({ contentType: 'text/event-stream', body: sse })),
    text: deltas.map(({ text = '' }) => text).join(''),
    thinking: deltas.map(({ thinking = '' }) => thinking).join(''),
    urls: [...new Set(deltas.flatMap(({ citation }) => citation?.url ?? []))],
  };
}

/** What is left of a text whatever Markdown makes of it. A list's numbers are drawn by the browser. */
const lettersOf = (text) => text.replace(/[^\p{L}]/gu, '');

describe
  .skipIf(!existsSync(RECORDINGS))
  .concurrent("the real API's recorded traffic, through drops and a stall", () => {
    test.for([
      'text-stream',
      'thinking-stream',
      'thinking-redacted-stream',
      'code-execution-stream',
      'mcp-server-stream',
      'pause-turn-stream-shortened',
      'tool-search-then-client-tool-stream',
      'web-search-citations-stream',
    ])('%s reaches the page whole', async (name) => {
      const { steps, text, thinking, urls } = recorded(name);
      await using proxy = await flakyProxy(origin);
      await using maya = await customer({ via: proxy.origin, clock: true });
      const { page } = maya;
      const plans = [
        { after: 90, fault: 'drop' },
        { after: 260, fault: 'drop' },
        { after: 60, fault: 'stall' },
      ];
      proxy.plan = ({ url }) => (url.endsWith('/events') ? plans.shift() : undefined);
      await say(page, scripted(`Play ${name}`, [...steps]));
      const chat = await maya.chat();
      await poll(() => proxy.faults).toBe(3);
      await poll(async () => requestsOf(`Play ${name}`).length === steps.length && (await chat.state()).status).toBe(
        'idle',
      );
      await page.clock.fastForward(36_000);
      await button(page, 'Answer again').waitFor();

      const textIn = (selector) =>
        page.locator(selector).evaluateAll((all) =>
          all.map((one) => {
            const copy = one.cloneNode(true);
            for (const marker of copy.querySelectorAll('.cite')) marker.remove();
            return copy.textContent;
          }),
        );
      // A link's address and a code block's language are not shown as text.
      const visible = text.replace(/\]\(http[^)]*\)/g, '').replace(/```\w+/g, '');
      expect(lettersOf((await textIn('.markdown')).join(''))).toBe(lettersOf(visible));
      expect((await textIn('.thinking p')).join('')).toBe(thinking);
      expect((await textIn('.markdown')).join('')).not.toMatch(/\*\*|^#/m);
      const links = await page.locator('.sources a').evaluateAll((all) => all.map(({ href }) => href));
      expect([...new Set(links)]).toEqual(urls.map((url) => new URL(url).href));
      if (urls.length > 0) await checkPage(page, name);
    });
  });

test('with no worker, a message is pending once, and a reload says unavailable until the history is back', async () => {
  await using maya = await customer();
  const { page } = maya;
  await say(page, scripted('Hello there', ['Hello.', 'Your balance is €12.']));
  await sees(page.getByRole('heading', { level: 1 }), 'Hello there');
  await idle(page);
  await env.stopWorker();
  await say(page, 'What is my balance?');
  await sees(page, 'It will be answered as soon as the assistant is back.');
  await say(page, 'What is my balance?');
  await sees(page, 'That message is on its way already.');
  expect(await page.locator('.pending').count()).toBe(1);
  await checkPage(page, 'pending');

  const tab = await maya.context.newPage();
  await Promise.all([page.reload(), tab.goto(page.url())]);
  for (const one of [page, tab]) await sees(one, 'This chat is unavailable at the moment.');
  expect([await page.locator('.pending').count(), await tab.getByText('How can we help?').count()]).toEqual([1, 0]);
  await checkPage(tab, 'unavailable');
  await env.restartWorker();
  for (const one of [page, tab]) {
    await poll(() => shown(one)).toEqual(['Hello there', 'Hello.', 'What is my balance?', 'Your balance is €12.']);
    expect(await one.locator('.pending, .connection p').count()).toBe(0);
  }
});
