import { randomBytes } from 'node:crypto';
import { call, testAgent } from 'steadyhand/testing';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { startBank } from '../../examples/bank/backend/bank.ts';
import bankConfig from '../../examples/bank/steadyhand.config.ts';
import { startClinic } from '../../examples/clinic/backend/clinic.ts';
import { labWebhook } from '../../examples/clinic/lab-webhook.ts';
import clinicConfig from '../../examples/clinic/steadyhand.config.ts';
import { collect, resultsOf, textOf } from '../support/agents.ts';
import { poll } from '../support/poll.ts';

/** Has the model make one call and then repeat its result, so that the turn's text is what the model was told. */
function sendCall(env, conversation, tool, input, options) {
  env.claude.add(call(tool, input), ({ messages }) => textOf(resultsOf(messages).at(-1).content));
  return conversation.send(`Please ${tool}.`, options);
}

function payloadsIn(value) {
  if (value instanceof Uint8Array) return [Buffer.from(value).toString()];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(payloadsIn) : [];
}

const toldBy = async (turn) => (await (await turn).result()).text;
const dataFrom = async (turn) => JSON.parse(await toldBy(turn));

async function approve(env, approval, approver) {
  const result = await env.client.approvals.decide(approval.id, { verdict: 'approve', approver });
  return result.status === 'recorded' ? result.outcome : result.status;
}

/** A backend hook that fails the next reply once it is armed, after the change has been made. */
function replyLoser() {
  const afterCommit = vi.fn();
  return { afterCommit, loseNextReply: () => afterCommit.mockRejectedValueOnce(new Error('The reply was lost.')) };
}

describe('examples/bank', () => {
  const ada = { id: 'ada' };
  const { afterCommit, loseNextReply } = replyLoser();
  let bank, env;

  beforeAll(async () => {
    bank = await startBank({ afterCommit });
    Object.assign(process.env, bank.settings);
    env = await testAgent(bankConfig);
  });
  afterAll(async () => {
    await env.close();
    bank.close();
  });

  async function askToPay(amountCents) {
    const chat = await env.start({ user: ada });
    const [, power] = await dataFrom(sendCall(env, chat, 'list_payees'));
    const turn = await sendCall(env, chat, 'send_transfer', { payeeId: power.payeeId, amountCents });
    const [approval] = await env.waitForApprovals(chat);
    return { chat, turn, approval };
  }
  const paid = (amountCents) => bank.ledger.filter(({ transfer }) => transfer.amountCents === amountCents);

  test('each user reads their own account, whoever the model names', async () => {
    const chat = await env.start({ user: { id: 'ben' } });
    const balance = await dataFrom(sendCall(env, chat, 'get_balance', { customerId: 'ada' }));
    expect(balance).toEqual({ availableCents: 12_000, currency: 'USD' });
  });

  test('transactions are bounded, and say when there are more', async () => {
    const chat = await env.start({ user: ada });
    const found = await dataFrom(sendCall(env, chat, 'list_transactions', { counterparty: ' GROCER', limit: 1 }));
    expect(found).toMatchObject({ transactions: [{ amountCents: -6_412 }], more: true });
    expect(await toldBy(sendCall(env, chat, 'list_transactions', { limit: 51 }))).toMatch(/was not run.*limit/);
  });

  test('a payee that was not looked up is refused before anyone is asked', async () => {
    const chat = await env.start({ user: ada });
    const told = await toldBy(sendCall(env, chat, 'send_transfer', { payeeId: 'payee-c210', amountCents: 101 }));
    expect(told).toContain('did not come from the field [].payeeId of list_payees');
    expect(paid(101)).toEqual([]);
  });

  test('$1,000 needs only the customer, who sees the bank’s name for the payee', async () => {
    const { turn, approval } = await askToPay(100_000);
    expect(approval).toMatchObject({ needs: ['user'], preview: 'Send $1,000.00 to City Power (account ending 0935).' });
    expect(paid(100_000)).toEqual([]);
    await approve(env, approval, ada);
    expect(await dataFrom(turn)).toMatchObject({ payee: 'City Power', amountCents: 100_000 });
    expect(paid(100_000)).toHaveLength(1);
  });

  test('a cent more needs a payments officer too, who cannot be the customer', async () => {
    const { turn, approval } = await askToPay(100_001);
    expect(await approve(env, approval, { ...ada, roles: ['payments'] })).toBe('pending');
    expect(paid(100_001)).toEqual([]);
    expect(await approve(env, approval, { id: 'omar', roles: ['payments'] })).toBe('approved');
    await turn.result();
    expect(paid(100_001)).toHaveLength(1);
  });

  test('the bank’s refusal reaches the model as a definite no', async () => {
    const { turn, approval } = await askToPay(999_999);
    await approve(env, approval, ada);
    await approve(env, approval, { id: 'omar', roles: ['payments'] });
    expect(await toldBy(turn)).toMatch(/nothing changed: Only \$[\d,.]+ is available/);
    expect(paid(999_999)).toEqual([]);
  });

  test('a transfer whose reply is lost is reconciled, not sent again', async () => {
    const { chat, turn, approval } = await askToPay(202);
    loseNextReply();
    await approve(env, approval, ada);
    expect(await dataFrom(turn)).toEqual(paid(202)[0].transfer);
    expect(paid(202)).toHaveLength(1);
    expect(await collect(chat.audit())).toContainEqual(expect.objectContaining({ finding: 'applied' }));
  });

  test('the bank itself pays a repeated order twice, and holds a token to its customer and scope', async () => {
    async function order(user, tool) {
      const { url, token } = await bankConfig.credentials({ user, tool });
      const body = JSON.stringify({ payeeId: 'payee-c210', amountCents: 303, memo: '', reference: 'same' });
      const headers = { authorization: `Bearer ${token}` };
      return (await fetch(`${url}/customers/ada/transfers`, { method: 'POST', headers, body })).status;
    }
    expect([await order(ada, 'get_balance'), await order({ id: 'ben' }, 'send_transfer')]).toEqual([403, 403]);
    expect([await order(ada, 'send_transfer'), await order(ada, 'send_transfer')]).toEqual([201, 201]);
    expect(paid(303)).toHaveLength(2);
  });

  test('small transfers that add up go to a payments officer, who sees the budget', async () => {
    const { left } = await env.client.budgets.get('small-transfers', { user: ada });
    const first = await askToPay(Math.ceil(left / 2) + 1);
    await approve(env, first.approval, ada);
    await first.turn.result();
    const { chat, turn, approval } = await askToPay(Math.ceil(left / 2) + 2);
    await approve(env, approval, ada);
    const [over] = await env.waitForApprovals(chat);
    expect(over).toMatchObject({ needs: [{ role: 'payments' }], budgets: [{ name: 'small-transfers' }] });
    await env.client.approvals.decide(over.id, { verdict: 'deny', approver: { id: 'omar', roles: ['payments'] } });
    await turn.result();
    expect(paid(over.input.amountCents)).toEqual([]);
  });

  test('the customer can edit only the memo, and is asked again once the payee’s account has changed', async () => {
    const { chat, turn, approval } = await askToPay(404);
    const edit = (change) =>
      env.client.approvals.decide(approval.id, {
        verdict: 'approve',
        approver: ada,
        input: { ...approval.input, ...change },
      });
    expect(await edit({ amountCents: 4040 })).toMatchObject({ status: 'invalid' });
    expect(await edit({ memo: '4000 0566 5566 2208' })).toMatchObject({ status: 'invalid' });
    bank.customers.get('ada').payees[1].accountEnding = '6666';
    await approve(env, approval, ada);
    const [again] = await env.waitForApprovals(chat);
    expect(again).toMatchObject({ replaces: approval.id, preview: expect.stringContaining('6666') });
    await env.client.approvals.decide(again.id, { verdict: 'deny', approver: ada });
    await turn.result();
    expect(paid(404)).toEqual([]);
  });

  test('a card is blocked once the customer confirms', async () => {
    const chat = await env.start({ user: ada });
    const [debit] = await dataFrom(sendCall(env, chat, 'list_cards'));
    const turn = await sendCall(env, chat, 'block_card', { cardId: debit.cardId });
    const [approval] = await env.waitForApprovals(chat);
    expect(approval.preview).toBe('Block the debit card ending 2208.');
    await approve(env, approval, ada);
    await turn.result();
    expect(await dataFrom(sendCall(env, chat, 'list_cards'))).toMatchObject([
      { status: 'blocked' },
      { status: 'active' },
    ]);
  });
});

describe('examples/clinic', () => {
  const { afterCommit, loseNextReply } = replyLoser();
  const inThreeDays = new Date(Date.now() + 3 * 86_400_000).toISOString().slice(0, 10);
  const texts = [];
  const textsTo = (id) => poll(() => texts.filter(({ patientId }) => patientId === id).map(({ text }) => text));
  const webhook = (request) => labWebhook(env.client, clinic.sharedSecret).request('/lab-results', request);
  let clinic, env;

  beforeAll(async () => {
    clinic = await startClinic({ afterCommit, webhook, onText: (text) => texts.push(text) });
    Object.assign(process.env, { CLINIC_URL: clinic.url, CLINIC_SECRET: clinic.sharedSecret });
    env = await testAgent(clinicConfig, { tokenKeys: `test:${randomBytes(32).toString('base64')}` });
  });
  afterAll(async () => {
    await env.close();
    clinic.close();
  });

  async function signIn(id, from = inThreeDays) {
    const user = { id, roles: ['patient'] };
    const [chat, token] = await Promise.all([env.start({ user }), clinic.signIn(id)]);
    const { slots } = await dataFrom(sendCall(env, chat, 'find_slots', { from }, { token }));
    async function confirmed(tool, input) {
      const turn = await sendCall(env, chat, tool, input);
      const [approval] = await env.waitForApprovals(chat);
      await approve(env, approval, user);
      return { approval, appointment: await dataFrom(turn) };
    }
    const book = ({ slotId }) => confirmed('book_appointment', { slotId, reason: 'A sore knee' });
    return { user, chat, token, slots, confirmed, book };
  }

  test('a reminder that the model sets reaches the patient as a text', async () => {
    const { chat } = await signIn('p-reminded');
    const turn = sendCall(env, chat, 'schedule_follow_up', { at: '1 second', note: 'Remind them of Friday.' });
    env.claude.add('See you on Friday.');
    expect(await toldBy(turn)).toContain('The follow-up is set');
    await textsTo('p-reminded').toEqual(['See you on Friday.']);
    const lastRead = JSON.stringify(env.claude.requests.at(-1).messages.slice(-2));
    expect(lastRead).toMatch(/It is .* GMT.*Remind them of Friday/);
  });

  test("a lab result is awaited across a deploy, taken only from the clinic, and left out of the patient's text", async () => {
    const { chat } = await signIn('p-tested');
    const result = { test: 'Ferritin', finding: 'Low.' };
    expect(await toldBy(sendCall(env, chat, 'get_lab_result'))).toContain('goes on in the background');
    const [{ completionId: reference }] = await env.waitForCalls(chat);
    const body = JSON.stringify({ reference, result: { ...result, finding: 'Forged.' } });
    expect((await webhook({ method: 'POST', headers: { authorization: 'Bearer other' }, body })).status).toBe(401);
    await env.restartWorker();
    env.claude.add('Your ferritin is low.');
    await clinic.lab.report('p-tested', result);
    await textsTo('p-tested').toEqual(['There is news for you in the patient portal.']);
    expect(textOf(env.claude.requests.at(-1).messages.at(-1).content)).toContain(JSON.stringify(result));
    expect(await dataFrom(sendCall(env, chat, 'get_lab_result'))).toEqual(result);
  });

  test('a visitor is offered only the search, and cannot call the rest', async () => {
    const told = await toldBy(sendCall(env, await env.start(), 'list_appointments'));
    expect(env.claude.requests.at(-1).tools.map(({ name }) => name)).toEqual(['find_slots']);
    expect(told).toContain('is not available');
  });

  test('a booking is previewed, survives a lost reply, and leaks neither reason nor token', async () => {
    const { chat, token, slots, book } = await signIn('p-1');
    loseNextReply();
    const { approval, appointment } = await book(slots[0]);
    expect(approval.preview).toMatch(new RegExp(`^Book .* UTC with ${slots[0].clinician}\\.$`));
    expect(clinic.diary.appointments('p-1')).toEqual([appointment]);

    const audit = await collect(chat.audit());
    expect(audit).toContainEqual(expect.objectContaining({ tool: 'book_appointment', outcome: 'ok', attempts: 2 }));
    expect(JSON.stringify(audit)).not.toContain('sore knee');
    const { events } = await env.client.temporal.workflow.getHandle(chat.id).fetchHistory();
    const history = payloadsIn(events).join('\n');
    expect(history).toContain('Please find_slots');
    expect(history + JSON.stringify(env.claude.requests)).not.toContain(token);
  });

  test('the same slot, booked from two conversations, is one appointment', async () => {
    const [phone, laptop] = [await signIn('p-2'), await signIn('p-2')];
    const { appointment } = await phone.book(phone.slots[0]);
    expect((await laptop.book(phone.slots[0])).appointment).toEqual(appointment);
    expect(clinic.diary.appointments('p-2')).toEqual([appointment]);
  });

  test('an early cancellation needs only the patient, and the time can be booked anew', async () => {
    const { chat, slots, book, confirmed } = await signIn('p-3');
    const { appointmentId, startsAt } = (await book(slots[0])).appointment;
    const { approval } = await confirmed('cancel_appointment', { appointmentId, startsAt });
    expect(approval).toMatchObject({ needs: ['user'], background: false });
    const again = await dataFrom(sendCall(env, chat, 'find_slots', { from: inThreeDays }));
    await book(again.slots[0]);
    expect(clinic.diary.appointments('p-3')).toMatchObject([
      { startsAt, status: 'cancelled' },
      { startsAt, status: 'booked' },
    ]);
  });

  test('a move whose reply is lost is reconciled, and one to an invented slot is refused', async () => {
    const { chat, slots, book, confirmed } = await signIn('p-4');
    const { appointmentId, startsAt } = (await book(slots[0])).appointment;
    const invented = sendCall(env, chat, 'reschedule_appointment', { appointmentId, startsAt, slotId: 'slot-1' });
    expect(await toldBy(invented)).toContain('did not come from find_slots');
    loseNextReply();
    const moved = await confirmed('reschedule_appointment', { appointmentId, startsAt, slotId: slots[1].slotId });
    expect(moved.appointment).toMatchObject({ appointmentId, startsAt: slots[1].startsAt });
    expect(clinic.diary.appointments('p-4')).toEqual([moved.appointment]);
    expect(await collect(chat.audit())).toContainEqual(expect.objectContaining({ finding: 'applied' }));
  });

  test('a late cancellation waits for the front desk in the background, and a false time does not get round it', async () => {
    const { user, chat, slots, book } = await signIn('p-5', new Date().toISOString().slice(0, 10));
    const { appointmentId, startsAt } = (await book(slots[0])).appointment;
    const dodge = await sendCall(env, chat, 'cancel_appointment', { appointmentId, startsAt: '2999-01-01T09:00:00Z' });
    await approve(env, (await env.waitForApprovals(chat))[0], user);
    expect(await toldBy(dodge)).toContain(`That appointment starts at ${startsAt}`);

    const told = await toldBy(sendCall(env, chat, 'cancel_appointment', { appointmentId, startsAt }));
    expect(told).toContain('is waiting for approval');
    const [approval] = await env.waitForApprovals(chat);
    expect(await approve(env, approval, user)).toBe('pending');
    expect(await dataFrom(sendCall(env, chat, 'list_appointments'))).toMatchObject([{ status: 'booked' }]);

    env.claude.add('It is cancelled.');
    await approve(env, approval, { id: 'desk-1', roles: ['front-desk'] });
    await expect.poll(async () => textOf((await chat.transcript()).at(-1).content)).toBe('It is cancelled.');
    expect(clinic.diary.appointments('p-5')).toMatchObject([{ status: 'cancelled' }]);
  });

  test('an expired sign-in asks for a new one, which then works', async () => {
    const chat = await env.start({ user: { id: 'p-6', roles: ['patient'] } });
    const expired = await clinic.signIn('p-6', new Date(Date.now() - 1000));
    const turn = await sendCall(env, chat, 'list_appointments', {}, { token: expired });
    expect(await turn.result()).toMatchObject({ signInRequired: true, text: expect.stringContaining('sign in again') });
    await chat.setToken(await clinic.signIn('p-6'));
    expect((await (await sendCall(env, chat, 'list_appointments')).result()).signInRequired).toBeUndefined();
  });
});
