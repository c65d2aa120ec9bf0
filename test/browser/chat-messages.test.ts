import { readFile } from 'node:fs/promises';
import { call, fault, reply } from 'steadyhand/testing';
import { describe, expect, test } from 'vitest';
import { checkPage, isFocused, PHONE, tabTo } from '../support/accessibility.ts';
import { agent } from '../support/agents.ts';
import { bank, branding } from '../support/chat-bank.ts';
import { button, card, chatSite, composer, idle, markup, say, sees } from '../support/chat-site.ts';
import { poll } from '../support/poll.ts';
import { latch } from '../support/stage.ts';

const { teller, paidBy } = bank();
const capped = agent([], { name: 'capped', limits: { conversation: { tokens: 100 } } });
const { env, customer, scripted, requestsOf } = await chatSite([teller, capped], {
  agents: [teller, capped],
  branding,
  temporalUiUrl: 'https://temporal.example/',
});

const STATEMENT = `## Your spending in March

You spent **€1,412.50**, which is *less* than in February &amp; January.

| Payee | Reference | Date | Category | Amount |
| --- | --- | --- | --- | ---: |
| Harbour Lettings | RENT2027MARCHFLAT4B | 1 March | Housing | €1,100.00 |
| Greenfield Market | CARD00419283 | 9 March | Groceries | €312.50 |

1. Rent went out on time.
2. See [our guide to budgets](https://bank.example/budgets), or quote \`ST-0327\`.`;

describe.concurrent('messages on the chat page', () => {
  test('earlier chats are listed with titles and dates in a new tab, on a phone too', async () => {
    await using maya = await customer();
    const { page, context } = maya;
    await sees(page, 'How can we help?');
    await checkPage(page, 'new-chat');
    await say(page, scripted('When is my rent due?', ['On the first.']));
    await sees(page.getByRole('heading', { level: 1 }), 'When is my rent due?');
    const rent = await maya.chat();
    await page.getByRole('link', { name: 'New chat', exact: true }).click();
    scripted('Is card **** still valid?', ['It is.']);
    await say(page, 'Is card 4242-4242 still valid?');
    await sees(page.getByRole('log'), 'It is.');
    const second = await maya.chat();
    await poll(async () => (await second.state()).title).toBe('Is card **** still valid?');
    const listed = async () => (await context.request.get(maya.url('v1/conversations'))).text();
    await poll(listed).toMatch(/Is card.*When is my rent/);
    await page.close();

    const tab = await context.newPage();
    await tab.goto(maya.url('chat'));
    const chats = tab.getByRole('navigation', { name: 'Your chats' }).getByRole('listitem');
    await poll(() => chats.allTextContents()).toEqual([
      expect.stringMatching(/^Is card \*{4} still valid\?(Today|Yesterday), \d/),
      expect.stringMatching(/^When is my rent due\?(Today|Yesterday), \d/),
    ]);
    await tab.setViewportSize(PHONE.viewport);
    await tabTo(tab, button(tab, 'Your chats'), 'Shift+Tab');
    await tab.keyboard.press('Enter');
    await tabTo(tab, tab.getByRole('link', { name: /my rent/ }));
    await checkPage(tab, 'list-phone');
    await tab.keyboard.press('Enter');
    await sees(tab.getByRole('log'), 'On the first.');
    expect([tab.url(), await chats.first().isVisible()]).toEqual([expect.stringContaining(rent.id), false]);
  });

  test("the page has the product's name and colour, and nothing that is for staff", async () => {
    await using maya = await customer();
    const { page } = maya;
    await say(page, scripted('Whose page is this?', ['Ours.']));
    await poll(() => page.title()).toBe('Whose page is this? · Northwind Bank');
    expect(await page.locator('.user').evaluate((one) => getComputedStyle(one).backgroundColor)).toBe(
      'rgb(47, 79, 216)',
    );
    expect(await page.locator('body').innerText()).not.toMatch(/Steadyhand|Inbox|Temporal/);

    const others = await env.start({ user: { id: 'someone-else' } });
    await maya.open(others.id);
    await sees(page, 'This chat was not found');
    await checkPage(page, 'not-found');
  });

  test('Markdown is rendered and fits a phone, without raw HTML, remote images or script links', async () => {
    await using maya = await customer(PHONE);
    const { page } = maya;
    const hostile = `${markup('answer')}\n\n![chart](https://outside.example/p.png?d=1) [run](javascript:alert(3)) [here](sign-out)`;
    await say(page, scripted('What did I spend in March?', [STATEMENT, hostile]));
    const log = page.getByRole('log');
    await log.getByRole('heading', { name: 'Your spending in March' }).waitFor();
    expect(await log.locator('strong').textContent()).toBe('€1,412.50');
    expect(await log.getByRole('row').last().getByRole('cell').last().textContent()).toBe('€312.50');
    await sees(log, 'February & January');
    await idle(page);
    await checkPage(page, 'markdown-phone');
    expect(await page.locator('.log-pane').evaluate((pane) => pane.scrollWidth - pane.clientWidth)).toBe(0);

    await say(page, markup('message'));
    await sees(log, markup('answer'));
    await sees(log, markup('message'));
    expect(await log.getByRole('link').evaluateAll((links) => links.map(({ href, rel }) => [href, rel]))).toEqual([
      ['https://bank.example/budgets', 'noreferrer'],
      ['https://outside.example/p.png?d=1', 'noreferrer'],
    ]);
  });

  test('cited passages are numbered, and their sources listed', async () => {
    await using maya = await customer({ colorScheme: 'dark' });
    const { page } = maya;
    const fees = { type: 'web_search_result_location', url: 'https://bank.example/fees', title: 'Fees and charges' };
    const terms = { type: 'page_location', document_title: 'Account terms', start_page_number: 4 };
    const cited = (text, source, cited_text) => ({ type: 'text', text, citations: [{ ...source, cited_text }] });
    const answer = [
      cited('Transfers in euros are **free.**', fees, 'We charge nothing for SEPA transfers.'),
      ' ',
      cited('They arrive within a day.', terms, 'One business day at most.'),
    ];
    await say(page, scripted('What does a transfer cost?', [answer]));
    await sees(page, 'Account terms, page 4');
    expect(await page.locator('.markdown').textContent()).toBe(
      'Transfers in euros are free.Source 1 They arrive within a day.Source 2',
    );
    expect(await page.getByRole('link', { name: 'Fees and charges' }).getAttribute('href')).toBe(fees.url);
    await sees(page, 'We charge nothing for SEPA transfers.');
    await checkPage(page, 'citations-dark');
  });

  test('attached files reach the model, outlast a reload, and go along when the answer is asked for again', async () => {
    await using maya = await customer();
    const { page } = maya;
    const pictureOf = async (width) =>
      Buffer.from(
        await page.evaluate((width) => {
          const canvas = Object.assign(document.createElement('canvas'), { width, height: 40 });
          canvas.getContext('2d').fillRect(0, 0, 20, 20);
          return canvas.toDataURL().split(',')[1];
        }, width),
        'base64',
      );
    const attach = (name, mimeType, buffer) =>
      page.locator('input[type=file]').setInputFiles({ name, mimeType, buffer });
    const opening = scripted('Is this bill right?', ['It adds up.', 'Yes, it is right.']);
    await attach('bill.bin', '', Buffer.from([0, 255, 1]));
    await sees(page, 'bill.bin');
    await say(page, opening);
    await sees(page, 'Not sent. The file "bill.bin" cannot be read.');
    await checkPage(page, 'not-sent');
    await button(page, 'Take it back to edit').click();
    await button(page, 'Remove bill.bin').click();
    await attach('broken.png', 'image/png', Buffer.from('no picture'));
    await sees(page, 'broken.png cannot be read.');
    await attach('bill.csv', 'text/csv', Buffer.from('Wärme,120\r\n'));
    await sees(page, 'bill.csv');
    await attach('wide.png', 'image/png', await pictureOf(9000));
    await sees(page, 'wide.png');
    await checkPage(page, 'files-draft');
    await button(page, 'Send').click();
    await sees(page.getByRole('log'), 'It adds up.');

    await page.reload();
    await page.getByRole('log').locator('img').waitFor();
    const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Download bill.csv').click()]);
    expect(await readFile(await download.path(), 'utf8')).toBe('Wärme,120\r\n');
    await checkPage(page, 'files-sent');
    await button(page, 'Answer again').click();
    await sees(page.getByRole('log'), 'Yes, it is right.');
    const [first, again] = requestsOf(opening).map(({ messages }) => messages[0].content);
    expect(first).toMatchObject([
      { type: 'document', title: 'bill.csv', source: { data: 'Wärme,120\r\n' } },
      { type: 'image', source: { media_type: 'image/jpeg' } },
      { text: opening },
    ]);
    expect(again).toEqual(first);
  });

  test('an edit by keyboard opens a new version, which pays nothing again and leads back', async () => {
    await using maya = await customer();
    const { page } = maya;
    const steps = ['Hello.', call('pay', { amountCents: 5000 }), 'Paid.', 'Fifty had been paid already.'];
    await say(page, scripted('Good morning', steps));
    await sees(page.getByRole('log'), 'Hello.');
    await say(page, 'Pay fifty');
    await button(page, 'Confirm').click();
    await sees(page.getByRole('log'), 'Paid.');
    await idle(page);
    const source = await maya.chat();
    await tabTo(page, button(page, 'Edit').last(), 'Shift+Tab');
    await page.keyboard.press('Enter');
    await page.getByLabel('Edited message').waitFor();
    await page.keyboard.press('Escape');
    await poll(() => isFocused(button(page, 'Edit').last())).toBe(true);
    await page.keyboard.press('Enter');
    await page.getByLabel('Edited message').fill('Pay twenty');
    await checkPage(page, 'editing');
    await page.keyboard.press('Enter');
    await sees(page.getByRole('log'), 'Fifty had been paid already.');
    expect(await page.locator('.user').allTextContents()).toEqual(['Good morning', 'Pay twenty']);
    expect(paidBy(maya.user)).toEqual([5000]);
    await checkPage(page, 'new-version');
    await page.getByRole('link', { name: 'See the earlier chat' }).click();
    await sees(card(page, 'Payment'), 'Done');
    expect((await maya.chat()).id).toBe(source.id);
  });

  test('an API error, a refusal and a cap each end in plain words with a next step', async () => {
    await using maya = await customer();
    const { page } = maya;
    const refusal = reply({ content: [], stopReason: 'refusal' });
    await say(page, scripted('What is my balance?', [fault.status(402), '€12.', refusal]));
    await sees(page, 'Something went wrong on our side');
    await checkPage(page, 'failed');
    await button(page, 'Try again').click();
    await sees(page.getByRole('log'), '€12.');
    await say(page, 'Something forbidden');
    await sees(page, 'The assistant cannot help with that. Try asking in another way.');
    await say(page, 'Abuse');
    await sees(page.locator('.reply'), 'Please be <b>polite</b>.');
    await sees(page, 'Your message was not passed on.');
    expect(await page.getByRole('log').innerText()).not.toMatch(/_|\(/);

    await page.getByRole('link', { name: 'New chat', exact: true }).click();
    await page.getByLabel('Chat with').selectOption('Capped');
    await say(page, scripted('Tell me everything', [reply({ content: 'All of it.', usage: { output_tokens: 500 } })]));
    await sees(page.getByRole('log'), 'All of it.');
    await say(page, 'And more');
    await sees(page, 'This chat has reached its limit.');
    await page.getByRole('link', { name: 'Start a new chat' }).click();
    await sees(page, 'How can we help?');
  });

  test('text that is stopped in mid-answer stays, marked as unfinished', async () => {
    await using maya = await customer();
    const { page } = maya;
    await say(page, scripted('Explain interest', [fault.stall('Interest is what a bank **pays** you for')]));
    await sees(page, 'you for');
    await button(page, 'Stop').click();
    await sees(page, 'Stopped.');
    expect(await page.locator('.reply.stopped').textContent()).toContain(
      'Interest is what a bank pays you forUnfinished',
    );
    expect(await isFocused(composer(page))).toBe(true);
    await checkPage(page, 'stopped');
  });

  test('the view stays where the user has scrolled to, and follows again when they send', async () => {
    await using maya = await customer(PHONE);
    const { page } = maya;
    const long = Array.from({ length: 40 }, (_, line) => `Line ${line}`).join('\n\n');
    await say(page, scripted('List everything', [long, 'It has shipped.', call('pay', { amountCents: 100 })]));
    await sees(page.getByRole('log'), 'Line 39');
    const pane = page.locator('.log-pane');
    const below = () => pane.evaluate((one) => one.scrollHeight - one.scrollTop - one.clientHeight);
    await poll(below).toBeLessThan(2);
    await idle(page);
    await pane.evaluate((one) => one.scrollTo({ top: 0 }));
    await button(page, 'Go to the latest message').waitFor();
    await (await maya.chat()).tell('Order A17 has shipped.');
    await sees(page.getByRole('log'), 'It has shipped.');
    await idle(page);
    expect(await pane.evaluate((one) => one.scrollTop)).toBe(0);
    await say(page, 'Pay one euro');
    await button(page, 'Confirm').waitFor();
    await poll(below).toBeLessThan(2);
    await checkPage(page, 'card-phone');
  });

  test('direction marks and flags are ordinary text in messages, and marked in what is confirmed', async () => {
    await using maya = await customer();
    const { page } = maya;
    const text = '\u200fمرحبا \u2066A17\u2069 🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}';
    await say(page, scripted(text, [[text, call('pay', { amountCents: 100, payee: 'Ann\u202eairam' })]]));
    await sees(card(page, 'Payment'), 'AnnU+202Eairam');
    expect(await page.locator('.user, .markdown').allTextContents()).toEqual([text, text]);
    expect(await page.locator('.user').evaluate((one) => getComputedStyle(one).direction)).toBe('rtl');
  });

  test('a draft outlasts a reload, and Enter during a send queues the next message', async () => {
    await using maya = await customer();
    const { page } = maya;
    const opening = scripted('First this', () => 'Noted.');
    await composer(page).fill(opening);
    await page.reload();
    await poll(() => composer(page).inputValue()).toBe(opening);
    const network = latch();
    await page.route('**/v1/conversations', (route) => network.opened.then(() => route.continue()));
    await composer(page).press('Enter');
    await page.keyboard.type('Then that');
    await page.keyboard.press('Enter');
    await page.keyboard.type('Half a thought');
    expect(await page.locator('.pending .user').allTextContents()).toEqual([opening, 'Then that']);
    network.open();
    await poll(() => page.getByRole('log').locator('.user').allTextContents()).toEqual([opening, 'Then that']);
    await page.keyboard.type(' more');
    await page.reload();
    await poll(() => composer(page).inputValue()).toBe('Half a thought more');
  });

  test("a customer answers questions, a sub-agent's too, and sees progress and staff", async () => {
    await using maya = await customer();
    const { page } = maya;
    const task = scripted('Find out why', [call('ask_user', { question: 'What is it for?' }), 'Asked.']);
    const ask = call('ask_user', { question: 'Which account?', choices: ['Current', markup('choice')] });
    await say(page, scripted('Open a savings pot', [ask, call('clerk', { task }), call('scan'), 'You are verified.']));
    await button(page, markup('choice')).waitFor();
    await checkPage(page, 'question');
    await button(page, 'Current').click();
    await page.getByLabel('Your answer').fill('A holiday');
    await page.keyboard.press('Enter');
    const chat = await maya.chat();
    await sees(page.locator('.call', { hasText: 'Scan' }), 'In progress');
    const [{ completionId }] = await env.waitForCalls(chat);
    await env.client.calls.progress(completionId, 'Checking your passport');
    await sees(page, 'Checking your passport');
    await env.client.calls.complete(completionId, { result: 'Clean' });
    await sees(page.getByRole('log'), 'You are verified.');
    await chat.handOff({ to: { role: 'support' } });
    await chat.say('Hello, this is Ines. How can I help?', { by: maya.staff });
    await sees(page.locator('.staff'), 'this is Ines');
    await sees(page, 'Someone will answer you here.');
    await poll(() => page.locator('.user').allTextContents()).toEqual(['Open a savings pot', 'Current', 'A holiday']);
    await page.locator('.working').waitFor({ state: 'detached' });
    await checkPage(page, 'staff');
  });
});
