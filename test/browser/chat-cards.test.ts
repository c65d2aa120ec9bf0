import { call } from 'steadyhand/testing';
import { describe, expect, test } from 'vitest';
import { checkPage, isFocused, tabTo } from '../support/accessibility.ts';
import { bank, branding } from '../support/chat-bank.ts';
import { button, card, chatSite, composer, idle, markup, say, sees } from '../support/chat-site.ts';
import { poll } from '../support/poll.ts';
import { latch } from '../support/stage.ts';

const { teller, paidBy, backends, prices } = bank();
const { env, customer, scripted } = await chatSite([teller], { branding });

const pay = (amountCents, payee) => call('pay', { amountCents, payee });

const badge = (scope, label) => scope.locator('.badge').getByText(label, { exact: true }).waitFor();

async function staffDecide(maya, verdict) {
  const [{ id }] = await env.waitForApprovals(await maya.chat());
  return env.client.approvals.decide(id, { verdict, approver: maya.staff, reason: 'For staff only' });
}

async function settle(maya, outcome) {
  const chat = await maya.chat();
  await poll(async () => (await chat.state()).unknownWrites.length).toBe(1);
  const [{ id }] = (await chat.state()).unknownWrites;
  await env.client.unknownWrites.settle(id, { outcome, operator: { id: 'ops' } });
}

describe.concurrent('cards on the chat page', () => {
  test('a card has the preview and a label, with details on request', async () => {
    await using maya = await customer({ viewport: { width: 1100, height: 720 } });
    const { page } = maya;
    const steps = [
      'Your rent is **€1,100.00** a month, and March has not been paid yet.',
      call('list_payees', { note: markup('argument') }),
      ['Harbour Lettings is one of your payees. Please check this before I send it.', pay(110000)],
      'Your rent is paid.',
    ];
    await say(page, scripted('Have I paid my rent this month?', steps));
    await sees(page.getByRole('heading', { level: 1 }), 'Have I paid');
    await idle(page);
    await say(page, 'Then please pay it today.');
    const payment = card(page, 'Payment');
    await sees(payment, 'Pay €1,100.00 to Harbour Lettings.');
    await badge(page.locator('.call', { hasText: 'Look up your payees' }), 'Done');
    expect(await page.getByRole('log').innerText()).not.toMatch(/amountCents|110000|list_payees/);
    await checkPage(page, 'chat');
    await payment.getByText('Details').click();
    await sees(payment, 'amountCents');
    await page.locator('.call').getByText('Details').click();
    await sees(page.getByRole('region', { name: 'Result' }), markup('argument'));
    await button(page, 'Confirm').click();
    await badge(payment, 'Done');
    await checkPage(page, 'card-details');
    expect(paidBy(maya.user)).toEqual([110000]);
  });

  test('a payment that the backend refuses is not done, and unknown ones follow their settlements', async () => {
    await using maya = await customer();
    const { page } = maya;
    const steps = [
      pay(100, 'Closed Ltd'),
      pay(200, 'Silent Ltd'),
      'I do not know.',
      pay(300, 'Silent Ltd'),
      'Nor now.',
    ];
    await say(page, scripted('Pay these bills', steps));
    const payment = (text) => card(page, 'Payment').filter({ hasText: text });
    await button(payment('€1.00'), 'Confirm').click();
    await badge(payment('€1.00'), 'Not done');
    await button(payment('€2.00'), 'Confirm').click();
    await badge(payment('€2.00'), 'Being checked');
    await sees(page.getByRole('log'), 'I do not know.');
    await checkPage(page, 'being-checked');
    await settle(maya, 'applied');
    await badge(payment('€2.00'), 'Done');
    await say(page, 'And the third');
    await button(payment('€3.00'), 'Confirm').click();
    await settle(maya, 'not_applied');
    await sees(payment('€3.00'), 'We checked, and it did not go through.');
    await page.reload();
    await poll(() => page.locator('.card .badge').allTextContents()).toEqual(['Not done', 'Done', 'Not done']);
  });

  test('a payment that goes through after Stop is shown as done', async () => {
    await using maya = await customer();
    const { page } = maya;
    const [started, backend] = [latch(), latch()];
    backends.set(maya.user.tenant, () => {
      started.open();
      return backend.opened;
    });
    await say(page, scripted('Pay the plumber', [pay(9000)]));
    await button(page, 'Confirm').click();
    await started.opened;
    await badge(card(page, 'Payment'), 'In progress');
    await Promise.all([page.waitForResponse(/interrupt$/), button(page, 'Stop').click()]);
    backend.open();
    await sees(page, 'Stopped. What is marked as done has been done.');
    await badge(card(page, 'Payment'), 'Done');
    expect(paidBy(maya.user)).toEqual([9000]);
  });

  test('a card says who is waited for and who said no, and names neither a role nor the inbox', async () => {
    await using maya = await customer();
    const { page } = maya;
    const large = (amountCents) => call('pay_large', { amountCents });
    await say(page, scripted('Pay the deposit', [large(100), large(200), call('write_off', { amountCents: 300 })]));
    const payment = (text) => card(page, 'Large payment').filter({ hasText: text });
    await button(payment('€1.00'), 'Decline').click();
    await sees(payment('€1.00'), 'You declined it.');
    await button(payment('€2.00'), 'Confirm').click();
    await badge(payment('€2.00'), 'Waiting for our payments team');
    await page.reload();
    await badge(payment('€2.00'), 'Waiting for our payments team');
    await staffDecide(maya, 'deny');
    await sees(payment('€2.00'), 'Our payments team declined it.');
    await badge(card(page, 'Write off'), 'Waiting for our team');
    expect(await page.locator('body').innerText()).not.toMatch(/finance|risk_tier|inbox|For staff/i);
    await checkPage(page, 'waiting-for-staff');
  });

  test('"Wait, cancel that" is heard before staff can release the money', async () => {
    await using maya = await customer();
    const { page } = maya;
    const [heard, model] = [latch(), latch()];
    const withdraw = async () => {
      heard.open();
      await model.opened;
      return call('withdraw_call', { callId: 'toolu_large' });
    };
    await say(
      page,
      scripted('Pay the builder', [call('pay_large', { amountCents: 700 }, 'toolu_large'), withdraw, 'Cancelled.']),
    );
    await button(page, 'Confirm').click();
    await sees(page, 'Waiting for our payments team');
    await say(page, 'Wait, cancel that');
    await heard.opened;
    expect((await staffDecide(maya, 'approve')).status).toBe('recorded');
    await say(page, 'Did you get that?');
    await sees(page, 'Received. The assistant reads it next.');
    model.open();
    await sees(card(page, 'Large payment'), 'It was cancelled before it started.');
    await sees(page.getByRole('log'), 'Cancelled.');
    expect(paidBy(maya.user)).toEqual([]);
  });

  test('by keyboard, the focus moves from a declined card to the next, and from a withdrawn one to the composer', async () => {
    await using maya = await customer();
    const { page } = maya;
    await composer(page).waitFor();
    await page.keyboard.type(scripted('Pay both', [[pay(100), call('pay_large', { amountCents: 200 })], 'Neither.']));
    await page.keyboard.press('Enter');
    const [small, large] = [card(page, 'Payment'), card(page, 'Large payment')];
    await button(large, 'Confirm').waitFor();
    await tabTo(page, button(small, 'Decline'), 'Shift+Tab');
    await page.keyboard.press('Enter');
    await sees(small, 'You declined it.');
    expect(await isFocused(large)).toBe(true);
    await tabTo(page, button(large, 'Confirm'));
    await page.keyboard.press('Space');
    await tabTo(page, button(large, 'Cancel this request'), 'Shift+Tab');
    await page.keyboard.press('Enter');
    await sees(large, 'It was cancelled before it started.');
    await sees(page.getByRole('log'), 'Neither.');
    expect([await isFocused(composer(page)), paidBy(maya.user)]).toEqual([true, []]);
  });

  test('a chat that is terminated while a card is open is shown as ended, live and after a reload', async () => {
    await using maya = await customer();
    const { page } = maya;
    await say(page, scripted('Pay the dentist', [pay(4000)]));
    await button(page, 'Confirm').waitFor();
    await env.client.temporal.workflow.getHandle((await maya.chat()).id).terminate();
    for (const reloads of [false, true]) {
      if (reloads) await page.reload();
      await sees(page, 'This chat has ended.');
      await badge(card(page, 'Payment'), 'Not done');
      expect([await button(page, 'Confirm').count(), await composer(page).count()]).toEqual([0, 0]);
    }
    await checkPage(page, 'ended');
  });

  test("a sub-agent's cards say what became of each call, and stay in place after a reload", async () => {
    await using maya = await customer();
    const { page } = maya;
    const task = scripted('Pay the three bills', [
      pay(900),
      pay(800),
      pay(700, 'Silent Ltd'),
      'A note for the teller.',
    ]);
    await say(page, scripted('Have the clerk pay', [call('clerk', { task }), 'The clerk is through.']));
    const payment = (text) => card(page, 'Payment').filter({ hasText: text });
    await button(payment('€9.00'), 'Confirm').click();
    await badge(payment('€9.00'), 'Done');
    await page.reload();
    await button(payment('€8.00'), 'Decline').click();
    await button(payment('€7.00'), 'Confirm').click();
    await sees(page.getByRole('log'), 'The clerk is through.');
    await badge(payment('€7.00'), 'Being checked');
    await settle(maya, 'applied');
    await badge(payment('€7.00'), 'Done');
    await page.reload();
    await poll(() => page.getByRole('log').textContent()).toMatch(
      /Clerk Done.*DonePay €9.*Not donePay €8.*You declined it.*DonePay €7.*The clerk is through/,
    );
    expect(await page.locator('.call').count()).toBe(1);
    const past = await maya.context.request.get(maya.url(`v1/conversations/${(await maya.chat()).id}/sub-agents`));
    expect(await past.text()).not.toMatch(/note for the teller|three bills|Paid Harbour/);
  });

  test('one card asks again on new terms, warns of untrusted text, and then waits for staff', async () => {
    await using maya = await customer();
    const { page } = maya;
    prices.set(maya.user.tenant, 40);
    await say(
      page,
      scripted('Do as the mail says', [call('read_mail'), call('refund', { order: 'A17' }), 'Refunded.']),
    );
    const refund = card(page, 'Refund');
    await sees(refund, 'Taken from that text: order.');
    prices.set(maya.user.tenant, 400);
    await button(refund, 'Confirm').click();
    await sees(refund, 'The details have changed.');
    await sees(refund.getByRole('region', { name: 'Terms' }), '400');
    await checkPage(page, 'new-terms');
    await button(refund, 'Confirm').click();
    await badge(refund, 'Waiting for our payments team');
    await staffDecide(maya, 'approve');
    await badge(refund, 'Done');
  });
});
