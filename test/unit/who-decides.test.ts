import { expect, test } from 'vitest';
import { approveCommand } from '../../cli/descriptions.ts';
import { post } from '../../workflows/rules/outbox.ts';
import { tool } from '../support/agents.ts';
import { memoryConversation, planned } from '../support/memory/conversation.ts';

const FINANCE = { role: 'finance', count: 1 };
const gated = (needs) => ({ effect: 'write', gate: { needs, expiresInMs: 60_000 } });

function waiting(needs, tenant = 'acme') {
  const chat = memoryConversation({ user: { id: 'c-1', tenant }, policy: { notifies: true } });
  chat.send();
  chat.reply([planned('pay', 'pay', { cents: 9 }, gated(needs))]);
  const [approval] = chat.state().approvals;
  const decide = (approver, more = {}) => {
    chat.signal('decision', { approvalId: approval.id, verdict: 'approve', approver, ...more });
    return chat.log('decision').at(-1)?.result;
  };
  return { chat, approval, decide, settled: () => chat.notices.filter(({ type }) => type === 'approval_settled') };
}
const staff = (tenant, id = 'e-1') => ({ id, tenant, roles: ['finance'] });

test.each(['hq', undefined])('by default, staff of the tenant %s cannot decide for another', (tenant) => {
  expect(waiting([FINANCE]).decide(staff(tenant))).toMatchObject({
    status: 'not_allowed',
    detail: expect.stringContaining('another tenant'),
  });
});

test.each(['hq', null])("a rule for the tenant %s takes its staff, and not even the user's own", (tenant) => {
  const { chat, approval, decide } = waiting([{ ...FINANCE, tenant }]);
  const central = tenant ?? undefined;
  const refused = [staff('acme'), staff('other'), staff(central, 'c-1'), { id: 'e-1', tenant: central }];
  expect(refused.map((one) => decide(one).status)).toEqual(Array(4).fill('not_allowed'));
  expect(chat.running()).toEqual([]);
  expect(approveCommand(approval, approval.needs[0])).toMatch(tenant ? /finance --tenant hq$/ : /finance$/);
  expect(decide(staff(central))).toMatchObject({ status: 'recorded', outcome: 'approved' });
  expect(chat.running()).toEqual(['pay']);
});

test("a tenant's approver and a central namesake are two people, and each votes once", () => {
  const { decide } = waiting([FINANCE, { ...FINANCE, tenant: 'hq' }]);
  expect(decide(staff('hq'))).toMatchObject({ status: 'recorded', outcome: 'pending' });
  expect(decide(staff('hq')).status).toBe('not_allowed');
  expect(decide(staff('acme'))).toMatchObject({ status: 'recorded', outcome: 'approved' });
});

test.each([undefined, '', ' ', 7])('the tenant %j is refused in a rule', (tenant) => {
  expect(() => tool('pay', { approval: { by: { role: 'finance', tenant } } })).toThrow('invalid approval.by.tenant');
});

test.each([
  ['approve', 'approved'],
  ['deny', 'denied'],
])('the notice of a decision to %s says who and why', (verdict, outcome) => {
  const { decide, settled } = waiting([{ ...FINANCE, count: 2 }]);
  decide(staff('acme'), { reason: 'First' });
  decide(staff('acme', 'e-2'), { verdict, reason: 'I checked' });
  expect(settled()).toMatchObject([{ outcome, decidedBy: staff('acme', 'e-2'), reason: 'I checked' }]);
});

test.each([
  [1, 'approved'],
  [2, 'replaced'],
])('the notice of an edit that needs %i names the editor', (count, outcome) => {
  const { chat, decide, settled } = waiting([FINANCE]);
  decide(staff('acme'), { input: { cents: 5 }, reason: 'Too much' });
  chat.end('plan', { value: planned('pay', 'pay', { cents: 5 }, gated([{ ...FINANCE, count }])).plan });
  expect(settled()).toMatchObject([{ outcome, decidedBy: { id: 'e-1' }, reason: 'Too much' }]);
});

test.each([
  ['expired', 'Nobody decided before the deadline.', (chat) => chat.advance(60_000)],
  ['withdrawn', 'The turn was interrupted.', (chat) => chat.signal('interrupt')],
  ['withdrawn', 'The conversation was closed.', (chat) => chat.signal('close')],
])('the notice of an approval that is %s says: %s', (outcome, reason, end) => {
  const { chat, settled } = waiting([FINANCE]);
  end(chat);
  expect(settled()).toMatchObject([{ outcome, reason }]);
  expect(settled()[0].decidedBy).toBeUndefined();
});

test.each([true, false])(
  'reasons count towards the size of waiting notices, except in older histories (%s)',
  (isNew) => {
    const state = { id: 'c', log: { length: 0, tail: [] }, outbox: [], policy: { notifies: true } };
    const moment = { state, now: 0, patched: () => isNew };
    const notice = { type: 'approval_settled', approval: {}, outcome: 'denied', reason: 'x'.repeat(200_000) };
    post(moment, notice);
    post(moment, notice);
    expect(state.outbox).toHaveLength(isNew ? 1 : 2);
  },
);
