// The inbox's views for those who answer conversations, and for operators.
import { call } from 'steadyhand/testing';
import { describe, test } from 'vitest';
import { checkPage, isFocused, PHONE, tabTo } from '../support/accessibility.ts';
import { collect } from '../support/agents.ts';
import { button, inboxStage, link, markup, sees } from '../support/inbox.ts';

const { env, scene, prices } = await inboxStage();

async function press(page, target) {
  await tabTo(page, target);
  await page.keyboard.press('Enter');
}

describe.concurrent('the inbox', () => {
  test.for(['plain', 'recorded'])(
    'opens the 57th unknown write by its link, names the customer and asks twice (%s)',
    async (server, { expect }) => {
      await using at = scene(server);
      const wires = Array.from({ length: 56 }, (_, n) => call('wire', { to: `payee-${n}` }));
      await (await at.begin([wires], 'acme')).turn.result();
      const { chat, turn } = await at.begin([call('wire', { to: markup('to') })], 'jon.abara');
      const [{ id, idempotencyKey }] = (await turn.result()).unknownWrites;
      const page = await at.open(at.person('omar', 'operator'), `inbox?write=${encodeURIComponent(id)}`);
      const detail = page.getByRole('article');
      await sees(page, '57 waiting');
      for (const text of ['jon.abara', idempotencyKey]) await sees(detail, text);
      await page.getByLabel('Search').fill('ABARA');
      await sees(page, '1 of 57 waiting');
      await page.getByLabel('Note').fill(markup('note'));
      await press(page, button(page, 'It did not happen'));
      await press(page, button(page, 'Cancel'));
      await expect.poll(() => isFocused(button(page, 'It did not happen'))).toBe(true);
      await button(page, 'It happened').click();
      await sees(page, 'You found that Wire for jon.abara happened.');
      await page.keyboard.press('Enter');
      await checkPage(page, `inbox-${server}-write`);
      expect((await chat.state()).unknownWrites).toHaveLength(1);
      await press(page, button(page, 'Record that it happened'));
      await sees(page, 'Settled: it happened.');
      await sees(page, '0 of 56 waiting');
      expect((await chat.state()).unknownWrites).toEqual([]);
      if (server === 'plain') return await sees(page, 'A history of settled writes needs a record.');
      await link(page, 'History').click();
      await link(page, /Happened/).click();
      await sees(detail, markup('note'));
    },
  );

  test.for([
    { device: 'desktop', options: {} },
    { device: 'phone', options: PHONE },
  ])(
    'lets staff read a conversation, answer it and hand it back by keyboard ($device)',
    async ({ device, options }, { expect }) => {
      await using at = scene();
      const { chat, turn } = await at.begin(['Let me fetch a colleague.', 'Glad that it is sorted.']);
      await turn.result();
      await chat.handOff({ to: { role: 'support' }, reason: 'A card payment is disputed.' });
      const page = await at.open(at.person('sam', 'support'), 'inbox', options);
      await press(page, link(page, 'Conversations 1'));
      await press(page, link(page, /maya.okafor.*disputed.*Not answered yet/));
      const log = page.getByRole('log');
      await sees(log, 'Let me fetch a colleague.');
      await tabTo(page, page.getByRole('textbox', { name: 'Message' }));
      await page.keyboard.type('Hello, I have taken over.');
      await page.keyboard.press('Control+Enter');
      await sees(log, 'Hello, I have taken over.');
      await chat.send(markup('customer'));
      await sees(log, markup('customer'));
      expect(await log.locator('.said').count()).toBe(4);
      expect((await chat.state()).handOff.takenBy.id).toBe('sam');
      await checkPage(page, `inbox-hand-off-${device}`);

      await press(page, button(page, 'Hand back…'));
      await tabTo(page, page.getByLabel('Note'));
      await page.keyboard.type('The card is blocked.');
      await tabTo(page, page.getByLabel('Let the agent answer now'));
      await page.keyboard.press('Space');
      await checkPage(page, `inbox-hand-back-${device}`);
      await press(page, button(page, 'Hand back'));
      await sees(page, 'You handed this conversation back to the agent.');
      await expect
        .poll(async () => JSON.stringify(await chat.transcript()))
        .toMatch(/The card is blocked.*Glad that it is sorted/);
      await page.reload();
      await sees(page, 'This conversation is not with you');
    },
  );

  test('lets an operator pause a tool for their tenant and lift it, and tells the approver why nothing ran', async ({
    expect,
  }) => {
    await using at = scene('recorded', 'north');
    const { path } = await at.ask('pay', { cents: 500 });
    const page = await at.open(at.person('omar', 'operator'), 'inbox?pauses');
    await sees(page, 'Nothing is paused.');
    await page.getByLabel('Tool').fill('pya');
    await button(page, 'Pause…').click();
    await sees(page, 'There is no tool "pya"');
    await page.getByLabel('Tool').fill('pay');
    await page.getByLabel('Reason').fill(markup('reason'));
    await press(page, button(page, 'Pause…'));
    await checkPage(page, 'inbox-pause-confirm');
    await press(page, button(page, 'Pause now'));
    await sees(page, 'Paused calls of pay for north.');
    await sees(page.getByRole('region', { name: 'Active pauses' }), markup('reason'));
    await checkPage(page, 'inbox-pauses');

    const approval = await at.open(at.person('ines', 'finance'), path);
    await button(approval, 'Approve').click();
    await sees(approval, 'Approved by you. The call did not run, as an operator had paused it.');
    expect(await link(approval, 'Pauses').count()).toBe(0);

    await page.setViewportSize(PHONE.viewport);
    await press(page, button(page, 'Lift…'));
    await checkPage(page, 'inbox-phone-pauses');
    await press(page, button(page, 'Lift now'));
    await sees(page.getByRole('region', { name: 'Lifted pauses' }), 'omar lifted');
    expect(await collect(env.client.pauses.list())).toEqual([]);
  });

  test('shows an operator budgets and cost over time, or how to get a record', async ({ expect }) => {
    await using at = scene('recorded', 'south');
    await using plain = scene('plain', 'south');
    prices.set('south', 95);
    const [payment, refund] = [await at.ask('pay', { cents: 90_000 }), await at.ask('refund', {})];
    await payment.decide('ines');
    await refund.decide('maya.okafor');
    const results = await Promise.all([payment.turn.result(), refund.turn.result()]);
    const page = await at.open(at.person('omar', 'operator'), 'inbox?budgets');
    await sees(page.getByRole('listitem', { name: 'refunds' }), '5 of 100 left');
    await sees(page.getByRole('listitem', { name: 'payouts' }), 'Look up a customer');
    await page.getByLabel('Customer').fill(' maya.okafor ');
    await page.keyboard.press('Enter');
    await sees(page.getByRole('listitem', { name: 'payouts' }), '410,000 of 500,000 left');
    await checkPage(page, 'inbox-budgets');

    const paid = results.reduce((sum, { usage }) => sum + usage.dollars, 0);
    const recorded = async () => (await env.client.record.usage({ by: 'tenant', tenant: 'south' }))[0]?.dollars;
    await expect.poll(recorded).toBeCloseTo(paid, 8);
    await link(page, 'Cost').click();
    await page.getByRole('img', { name: /Cost by day/ }).waitFor();
    expect(Number((await page.locator('.total').textContent()).slice(1))).toBeCloseTo(paid, 3);
    await page.getByLabel('Group by').selectOption('By customer');
    await sees(page.getByRole('table'), 'maya.okafor');
    await checkPage(page, 'inbox-cost');
    await page.setViewportSize(PHONE.viewport);
    await checkPage(page, 'inbox-phone-cost');

    const without = await plain.open(at.person('omar', 'operator'), 'inbox?budgets', PHONE);
    await sees(without, '5 of 100 left');
    await sees(without, /Cost over time needs a record.*STEADYHAND_RECORD_URL/);
    expect(await link(without, 'Cost').count()).toBe(0);
    await checkPage(without, 'inbox-phone-budgets');
  });
});
