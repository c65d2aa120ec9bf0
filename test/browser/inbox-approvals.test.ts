import { call } from 'steadyhand/testing';
import { describe, test } from 'vitest';
import { checkPage, isFocused, PHONE, tabTo } from '../support/accessibility.ts';
import { resultsOf } from '../support/agents.ts';
import { button, inboxStage, link, markup, sees } from '../support/inbox.ts';
import { eventually, poll } from '../support/poll.ts';
import { latch } from '../support/stage.ts';

const { env, scene, prices } = await inboxStage();

const outcome = (page) => page.locator('.outcome').getByRole('status');
const rows = (page) => page.locator('.row').allTextContents();
const row = (page, text) => page.locator('.row', { hasText: text });

/** It is in the window and nothing covers it, at its top or its bottom. */
const isInView = (locator) =>
  locator.evaluate((element) => {
    const { left, top, bottom } = element.getBoundingClientRect();
    return [top + 2, bottom - 2].every((y) => element.contains(document.elementFromPoint(left + 12, y)));
  });

async function edit(page, field, value) {
  if (await button(page, 'Edit').isVisible()) await button(page, 'Edit').click();
  await page.locator('.editor').getByLabel(field).fill(value);
  await button(page, 'Review edit').click();
}

async function openApproval(at, user, path, options = {}) {
  const page = await at.open(user, path, options);
  await button(page, 'Deny').waitFor();
  return page;
}

describe.concurrent.for(['plain', 'recorded'])('the %s inbox', (server) => {
  const hasRecord = server === 'recorded';

  test('three approved payments each say what became of them, also after a reload', async ({ expect }) => {
    await using at = scene(server);
    const endings = [
      ['Harbor Roofing', 'Done', 'Approved by you. The call succeeded.'],
      ['Closed account', 'Failed', 'Approved by you. The call failed: the tool or its backend refused it.'],
      ['Nowhere', 'Unknown', 'Approved by you. Nobody knows whether the call took effect.'],
    ];
    const asked = [];
    for (const [to] of endings) asked.push(await at.ask('pay', { to, cents: 12_400, pin: '4711' }));
    const page = await at.open(at.person('ines', 'finance'));
    await sees(page, '3 waiting');
    await row(page, 'Harbor').click();
    await sees(page.getByRole('article'), '"4711"');
    for (const [to, label, text] of endings) {
      await sees(page.getByRole('article'), `Pay $124.00 to ${to}.`);
      await button(page, 'Approve').click();
      await sees(outcome(page), text);
      await sees(row(page, to), label);
      if (to !== 'Nowhere') await link(page, 'Next request').click();
    }
    await sees(page, '0 waiting');
    await checkPage(page, `inbox-${server}-outcomes`);
    await page.reload();
    await sees(outcome(page), 'Nobody knows');
    const [write] = (await asked[2].turn.result()).unknownWrites;
    await env.client.unknownWrites.settle(write.id, { outcome: 'applied', operator: { id: 'omar' } });
    await sees(outcome(page), 'An operator found that it happened.');
    await sees(page.getByRole('article'), '"[secret]"');

    expect(await link(page, 'History').count()).toBe(hasRecord ? 1 : 0);
    if (!hasRecord) return await sees(page, /history of past decisions needs a record.*STEADYHAND_RECORD_URL/);
    await link(page, 'History').click();
    await poll(() => rows(page)).toEqual(
      [/Happened.*Nowhere/, /Failed.*Closed/, /Done.*Harbor/].map((one) => expect.stringMatching(one)),
    );
    await row(page, 'Closed').click();
    await sees(outcome(page), 'The call failed');
    await checkPage(page, 'inbox-history');
    await page.getByLabel('Result').selectOption('Failed');
    await page.getByLabel('Decided by').selectOption('By you');
    await poll(() => rows(page)).toEqual([expect.stringContaining('Closed account')]);
    await page.getByLabel('Search').fill('4711');
    await sees(page, 'Nothing matches');
  });

  test('two tiers of one role need the larger number, and the first voter learns who gave the second vote', async () => {
    await using at = scene(server);
    const { path, decide } = await at.ask('pay', { cents: 200_000 });
    const page = await openApproval(at, at.person('ines', 'finance'), path);
    await sees(page, 'Still needs 2 approvals from finance.');
    await button(page, 'Approve').click();
    await sees(outcome(page), 'Your approval is recorded. It still needs 1 more approval from finance.');
    await checkPage(page, `inbox-${server}-voted`);
    await decide('noor');
    await sees(outcome(page), 'Approved by you and noor. The call succeeded.');
  });

  test('a denial just after a colleague’s approval is told that it came too late, and who decided', async () => {
    await using at = scene(server);
    const { path, decide } = await at.ask('pay', { cents: 500 });
    const page = await openApproval(at, at.person('ines', 'finance'), path);
    await page.route('**/decision', (route) => decide('noor').then(() => route.continue()));
    await page.getByLabel('Reason').fill('Wrong payee');
    await button(page, 'Deny').click();
    await sees(outcome(page), 'Your denial came too late to count. Approved by noor. The call succeeded.');
  });

  test('a request that one has approved can be found again and denied, though one’s own role is met', async ({
    expect,
  }) => {
    await using at = scene(server);
    const { decide, turn } = await at.ask('pay_abroad', { cents: 200_000 });
    await Promise.all([decide('ines'), at.ask('pay', { cents: 1 })]);
    const page = await at.open(at.person('ines', 'finance'));
    await link(page, 'You approved').click();
    await poll(() => rows(page)).toEqual([expect.stringContaining('$2,000.00')]);
    await row(page, '$2,000.00').click();
    await sees(outcome(page), 'It still needs 1 approval from director.');
    await page.getByLabel('Reason').fill('The invoice is forged');
    await button(page, 'Deny').click();
    await sees(outcome(page), 'Denied by you. The call did not run.');
    await turn.result();
    expect(at.ran()).toEqual([]);
  });

  test('among 300, one customer’s request is found, an urgent one comes first, and a decided one goes', async ({
    expect,
  }) => {
    await using at = scene(server);
    const bills = (count) => Array.from({ length: count }, (_, n) => call('pay_bill', { cents: n + 1 }));
    const waiting = [];
    for (const count of [30, 30, 30, 30, 30, 30, 30, 30, 30, 29])
      waiting.push(...(await env.waitForApprovals((await at.begin([bills(count)], 'acme')).chat, count)));
    await at.ask('pay', { cents: 7700 }, { customer: 'Jürgen Müller' });
    const page = await at.open(at.person('ines', 'finance'));
    await sees(page, /^300 waiting/);
    await poll(() => page.title()).toMatch(/^\(300\)/);
    expect(await rows(page)).toHaveLength(50);
    await page.getByLabel('Search').fill(' MÜLLER  77.00');
    await sees(page, '1 of 300 waiting');
    await page.getByLabel('Search').fill('');
    await page.getByLabel('Tool').selectOption('Pay bill');
    await sees(page, '299 of 300 waiting');
    await page.getByLabel('Tool').selectOption('All tools');
    await sees(page, /^300 waiting/);
    await button(page, 'Show more').click();
    await poll(() => page.locator('.row').count()).toBe(100);

    const { id } = waiting[0];
    const decided = page.locator(`a[href="inbox?approval=${encodeURIComponent(id)}"]`);
    await decided.waitFor();
    await at.ask('pay_today', { cents: 999 });
    await poll(async () => (await rows(page))[0]).toMatch(/Pay today4\d min left/);
    await env.client.approvals.decide(id, { verdict: 'deny', approver: at.person('noor', 'finance') });
    await decided.waitFor({ state: 'detached' });
    await sees(page, /^300 waiting/);
  });

  test('an edit says what it will do before it does it, and afterwards the amount that was paid', async ({
    expect,
  }) => {
    await using at = scene(server);
    const { path, turn, chat } = await at.ask('pay', { cents: 90_000, memo: 'a\r\nb' });
    const page = await openApproval(at, at.person('ines', 'finance'), path);
    await row(page, '$900.00').waitFor();
    const { cursor } = await chat.state();
    for (const [typed, answer] of [
      ['$400', 'cents must be a plain number like 90000, with no currency sign or separators.'],
      ['400.5', 'must be a whole number'],
      ['-1', 'must be more than 0'],
      ['90000', 'You have changed nothing yet.'],
    ]) {
      await edit(page, 'cents', typed);
      expect(await isInView(page.getByRole('status').filter({ hasText: answer }))).toBe(true);
    }
    await edit(page, 'cents', ' 40000 ');
    const review = page.getByRole('region', { name: 'Your edit' });
    for (const text of ['Pay $400.00 to Harbor Roofing.', 'the edited call runs at once']) await sees(review, text);
    expect(await review.getByRole('row').last().textContent()).toBe('cents9000040000');
    expect([at.ran(), (await chat.state()).cursor, await isInView(review)]).toEqual([[], cursor, true]);
    await checkPage(page, `inbox-${server}-edit`);

    await button(page, 'Approve and run as edited').click();
    await sees(outcome(page), 'Edited and approved by you. The call succeeded.');
    expect([await isInView(outcome(page)), await isFocused(page.locator('.outcome'))]).toEqual([true, true]);
    await turn.result();
    expect(at.ran()).toEqual([{ to: 'Harbor Roofing', cents: 40_000, memo: 'a\r\nb' }]);
    await poll(() => rows(page)).toEqual([expect.stringMatching(/Done.*Pay \$400\.00/)]);
    await checkPage(page, `inbox-${server}-edited`);
    await page.reload();
    await sees(page.locator('.preview'), '$400.00');
    await sees(page.getByRole('region', { name: 'What changed' }), 'Before: Pay $900.00');
    if (!hasRecord) return;
    await link(page, 'History').click();
    await sees(page.locator('.row'), 'Pay $400.00');
  });

  test('an approval whose call was edited at a budget’s limit does not read as paid', async ({ expect }) => {
    await using at = scene(server);
    const { path, turn, chat, approval, decide } = await at.ask('pay_back', { cents: 90_000 });
    await decide('ines');
    const later = await eventually(async () => {
      const [one] = (await chat.state()).approvals;
      expect(one.id).not.toBe(approval.id);
      return one;
    });
    const lower = { verdict: 'approve', approver: at.person('farid', 'finance'), input: { cents: 40 } };
    await env.client.approvals.decide(later.id, lower);
    await turn.result();
    expect(at.ran()).toMatchObject([{ cents: 40 }]);
    const page = await at.open(at.person('ines', 'finance'), path);
    await sees(outcome(page), 'It was edited afterwards, and did not run as shown here.');
    if (server !== 'recorded') return;
    await link(page, 'History').click();
    await sees(row(page, '$900.00').filter({ hasNotText: 'Done' }), 'Edited later');
    await sees(row(page, '$0.40'), 'Done');
  });

  test('after an edit into a higher tier, the next approver sees the editor, the original and the reason', async ({
    expect,
  }) => {
    await using at = scene(server);
    const { path, chat } = await at.ask('pay_abroad', { cents: 90_000 });
    const page = await openApproval(at, at.person('ines', 'finance'), path);
    const colleague = await openApproval(at, at.person('noor', 'finance'), path);
    await page.getByLabel('Reason').fill(markup('reason'));
    await edit(page, 'cents', '250000');
    await sees(page, /Nothing runs yet.*1 approval from finance and 1 approval from director/);
    await button(page, 'Send for approval').click();
    await sees(outcome(page), 'Your edit is recorded');
    const [replacement] = await env.waitForApprovals(chat);
    const opened = (one) => new URL(one.url()).searchParams.get('approval');
    expect(opened(page)).toBe(replacement.id);
    await sees(outcome(colleague), 'Edited by ines, so a new request takes its place.');
    await link(colleague, 'Open the new request').waitFor();

    const director = await at.open(at.person('dana', 'director'), path);
    await sees(outcome(director), 'Your link was to an earlier version.');
    expect(opened(director)).toBe(replacement.id);
    const changed = director.getByRole('region', { name: 'What changed' });
    for (const text of ['ines edited this', markup('reason'), 'Before: Pay $900.00', '250000'])
      await sees(changed, text);
    await checkPage(director, `inbox-${server}-replacement`);
    expect(at.ran()).toEqual([]);
  });

  test('the approval of a terminated conversation says so, and offers no decision', async ({ expect }) => {
    await using at = scene(server);
    const { path, chat } = await at.ask('pay', { cents: 500 });
    await env.client.temporal.workflow.getHandle(chat.id).terminate();
    const page = await at.open(at.person('ines', 'finance'), path);
    await sees(outcome(page), 'The conversation was terminated, so there is nothing to decide.');
    expect(await button(page, 'Approve').count()).toBe(0);
    await sees(page, '0 waiting');
  });
});

describe.concurrent('the inbox', () => {
  test('shows a request that arrives, with markup and invisible characters as text', async ({ expect }) => {
    await using at = scene();
    const page = await at.open(at.person(markup('approver'), 'finance'));
    await sees(page, 'Nothing is waiting for you');
    await checkPage(page, 'inbox-empty');
    const input = { cents: 5, to: markup('to'), [markup('key')]: markup('value'), iban: 'DE\u202e21\u200b\u00a0' };
    const { turn } = await at.ask('pay', input, { customer: markup('customer') });
    await row(page, '$0.05').click();
    const detail = page.getByRole('article');
    for (const text of [markup('to'), markup('customer'), markup('key'), '"DEU+202E21U+200BU+00A0"', '6 d 23 h left'])
      await sees(detail, text);
    await button(page, 'Approve').click();
    await turn.result();
    expect(at.ran()).toEqual([input]);
  });

  test('keeps the focus, what is half typed and the buttons in place while others vote and ask', async ({ expect }) => {
    await using at = scene();
    const { path, decide } = await at.ask('pay', { cents: 200_000 });
    const page = await openApproval(at, at.person('ines', 'finance'), path);
    await page.getByLabel('Reason').fill('Half a sent');
    const places = () => Promise.all([button(page, 'Deny').boundingBox(), row(page, '$2,000').boundingBox()]);
    const before = await places();
    await at.ask('pay', { cents: 1 });
    await decide(markup('voter'), { reason: markup('reason') });
    for (const text of ['2 waiting', 'Still needs 1 more approval from finance', markup('voter'), markup('reason')])
      await sees(page, text);
    expect(await places()).toEqual(before);
    await page.keyboard.type('ence');
    await row(page, '$0.01').click();
    await sees(page.getByRole('article'), '$0.01');
    await row(page, '$2,000').click();
    await sees(page.getByRole('article'), '$2,000');
    expect(await page.getByLabel('Reason').inputValue()).toBe('Half a sentence');
  });

  test('works on a phone by keyboard alone: a denial needs a reason, and its result is in view', async ({ expect }) => {
    await using at = scene('recorded');
    await at.ask('pay_today', { cents: 1 });
    const { chat, turn } = await at.ask('pay', { cents: 300, memo: 'long'.repeat(80) });
    const page = await at.open(at.person('ines', 'finance', 'operator'), 'inbox', PHONE);
    await sees(page, '2 waiting');
    await checkPage(page, 'inbox-phone-list');
    await tabTo(page, row(page, '$0.01'));
    await page.keyboard.press('ArrowDown');
    await page.keyboard.press('Enter');
    await tabTo(page, button(page, 'Deny'));
    expect(await page.locator('.detail-pane').evaluate((pane) => pane.scrollWidth - pane.clientWidth)).toBe(0);
    await page.keyboard.press('Enter');
    await sees(page, 'Give a reason to deny');
    await checkPage(page, 'inbox-phone-form');
    await page.keyboard.type('Wrong payee');
    await tabTo(page, button(page, 'Deny'));
    await page.keyboard.press('Space');
    await sees(outcome(page), 'Denied by you. The call did not run.');
    expect([await isInView(outcome(page)), await isFocused(page.locator('.outcome'))]).toEqual([true, true]);
    await checkPage(page, 'inbox-phone-denied');
    await page.keyboard.press('Escape');
    await poll(() => isFocused(row(page, '$3.00'))).toBe(true);
    await turn.result();
    expect(JSON.stringify(resultsOf(await chat.transcript()))).toContain('Wrong payee');
    expect(at.ran()).toEqual([]);
  });

  test('offers on a phone an editor for only what this approver may edit', async ({ expect }) => {
    await using at = scene();
    const { turn, path } = await at.ask('pay_memo', { cents: 5, memo: 'Rent' });
    const page = await openApproval(at, at.person('ines', 'finance'), path, PHONE);
    await edit(page, 'memo', 'March rent');
    expect([await page.locator('.editor textarea').count(), await isInView(page.locator('.confirmation'))]).toEqual([
      1,
      true,
    ]);
    await checkPage(page, 'inbox-phone-edit');
    await button(page, 'Approve and run as edited').click();
    await sees(outcome(page), 'The call succeeded.');
    expect(await isInView(outcome(page))).toBe(true);
    await turn.result();
    expect(at.ran()).toMatchObject([{ cents: 5, memo: 'March rent' }]);
  });

  test('shows terms, budgets, where values came from and what the user has said since', async ({ expect }) => {
    await using at = scene();
    prices.set(at.tenant, 400);
    const refund = call('refund', { order: 'A17', [markup('path')]: 'x1' });
    const { chat } = await at.begin([call('read_mail'), refund, 'It waits.']);
    const [own] = await env.waitForApprovals(chat);
    await env.client.approvals.decide(own.id, { verdict: 'approve', approver: at.person('maya.okafor') });
    const page = await at.open(at.person('ines', 'finance'), 'inbox', { colorScheme: 'dark' });
    await row(page, 'Refund').click();
    await sees(page, 'which has 100 of 100 left');
    await sees(page, 'text that outsiders can write');
    await sees(page.getByLabel('Terms'), '<b>terms</b>');
    await sees(page.getByLabel('Origins'), 'a result of read_mail, which outsiders can write');
    expect(await button(page, 'Edit').count()).toBe(0);
    await chat.send(markup('remark'), { whenBusy: 'steer' });
    await sees(page.getByRole('region', { name: 'What the user has said since' }), markup('remark'));
    await checkPage(page, 'inbox-grounds-dark');
  });

  test('shows no approval of another role, says when it cannot load, and recovers', async () => {
    await using at = scene();
    const { path } = await at.ask('pay', { cents: 4 });
    await sees(await at.open(at.person('omar', 'operator'), path), 'This request is not waiting for you');
    const page = await at.open(at.person('ines', 'finance'), 'inbox?hand-off');
    const network = latch();
    await page.route('**/v1/approvals?*', (route) => network.opened.then(() => route.abort()));
    await link(page, /^Approvals/).click();
    await sees(page.getByRole('status'), /Loading…|No answer yet/);
    network.open();
    await sees(page, 'The server cannot be reached.');
    await page.unrouteAll();
    await sees(page, 'Pay $0.04');
  });
});

test('with no worker the inbox says so, with or without a record, and recovers when one starts', async () => {
  await using plain = scene('plain');
  await using recorded = scene('recorded', plain.tenant);
  const { path } = await plain.ask('pay', { cents: 500 });
  await poll(async () => (await env.client.record.approvals({ tenant: plain.tenant }).next()).done).toBe(false);
  await env.stopWorker();
  const ines = plain.person('ines', 'finance');
  const pages = [await plain.open(ines), await recorded.open(ines, path)];
  await sees(pages[1], '1 waiting');
  for (const page of pages) await sees(page, /none may be running|No worker is running/);
  for (const page of pages) await sees(page, 'No worker is running, so conversations cannot be read.');
  await checkPage(pages[1], 'inbox-no-worker');
  await env.restartWorker();
  await sees(pages[0], '1 waiting');
  await button(pages[1], 'Approve').waitFor();
});
