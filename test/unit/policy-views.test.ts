import { describe, expect, test } from 'vitest';
import { ChatProgress } from '../../dist/cli/chat/progress.js';
import { describeApproval } from '../../dist/cli/descriptions.js';
import { readMessages } from '../../dist/server/routes/history.js';
import { approvalForRequester } from '../../dist/server/streaming/front-end-view.js';
import { currentDetails } from '../../dist/workflows/observe/current-details.js';
import { planned, USAGE } from '../support/memory/conversation.ts';

const HOSTILE = '`<img src=x>\u001b[2J\nNeeds';
const standing = { amount: 900, limit: 1000, spent: 800, reserved: 0, left: 200 };
const approval = {
  id: 'a',
  tool: 'pay',
  input: {},
  requester: { id: 'u' },
  needs: ['user'],
  votes: [],
  expiresAt: '2027-01-01T00:00:00Z',
  terms: { payee: HOSTILE },
  editable: [['memo']],
  budgets: [
    { name: 'own', per: 'user', ...standing },
    { name: 'shared', per: 'tenant', ...standing },
  ],
  untrusted: ['read_mail'],
  origins: [{ path: HOSTILE, from: 'untrusted', tool: 'read_mail' }],
};

describe('a requester', () => {
  const forStaff = { ...approval, needs: [{ role: 'finance', count: 1 }] };

  test("who confirms sees the grounds and their own budget, but not the tenant's", () => {
    expect(approvalForRequester(approval)).toEqual({ ...approval, budgets: [approval.budgets[0]] });
  });

  test('sees nothing of what only staff are asked', () => {
    expect(JSON.stringify(approvalForRequester(forStaff))).not.toMatch(/terms|editable|budgets|untrusted|origins/);
  });

  test('sees every budget if the agent reveals its rules', () => {
    expect(approvalForRequester(forStaff, { rules: true }).budgets).toEqual(approval.budgets);
  });
});

test('the CLI prints the grounds of an approval, each on one line', () => {
  const lines = describeApproval(approval).split('\n');
  expect(lines.map((line) => line.split('  ')[0]).join()).toBe(
    'Approval,Tool,Arguments,Terms,Over budget,Over budget,Untrusted,Origin,Asked by,Needs,May edit,Expires',
  );
  expect(lines.join()).toMatch(/200 of 1000 left.*read_mail, which outsiders can write.*the user: memo/);
  expect(lines.join()).not.toContain('\u001b');
});

test('the terminal chat asks again about a background call whose terms have changed', () => {
  const waiting = (id) => ({ id, callId: 'c', background: true });
  const progress = new ChatProgress({ approvals: [waiting('first')] });
  const busyAfter = (event) => {
    progress.take(event);
    return progress.busy;
  };
  expect([
    busyAfter({ type: 'approval_settled', approvalId: 'first', outcome: 'approved' }),
    busyAfter({ type: 'approval_requested', approval: waiting('second') }),
    busyAfter({ type: 'approval_settled', approvalId: 'second', outcome: 'approved' }),
    busyAfter({ type: 'turn_started', turnId: 'report:c' }),
    busyAfter({ type: 'turn_finished', turnId: 'report:c', result: { status: 'answered' } }),
  ]).toEqual([true, false, true, true, false]);
});

describe("the Temporal UI's details", () => {
  const detailsOf = (phases, more = {}) =>
    currentDetails({
      usage: USAGE,
      spend: { calls: 1 },
      turn: { number: 1 },
      queue: [],
      unknownWrites: [],
      unguarded: [],
      calls: phases.map((phase) => ({ ...planned('c', 'pay', {}, { hasTerms: true }), phase })),
      ...more,
    });

  test.each([
    ['checking', 'looking up the terms of `pay`'],
    ['awaiting_earlier_writes', 'until the writes before it are done'],
    ['reserving', 'reserving the budget for `pay`'],
    ['guarding_result', 'checking the result of `pay`'],
  ])('tell of the phase %s', (name, words) => {
    expect(detailsOf([{ name }])).toContain(words);
  });

  test('tell of a message that the guards have yet to pass', () => {
    expect(detailsOf([], { policy: { guards: ['message'] }, unguarded: [{}] })).toContain('checking the message');
  });

  test('give the grounds of an approval as code', () => {
    const details = detailsOf([{ name: 'awaiting_approval', approval }]);
    expect(details).toMatch(/- Terms: .*- Over budget: .*200 of 1000.*outsiders wrote.*- Origins: /s);
    expect(details).not.toContain('<img');
  });
});

test('history shows a message as the guards left it, wherever a page ends', async () => {
  const log = [
    { type: 'message', turnId: 'a', text: 'Card 4242' },
    { type: 'message', turnId: 'b', text: 'Abuse 4242' },
    { type: 'turn_finished', turnId: 'a', result: { status: 'interrupted' } },
    { type: 'message', turnId: 'c', text: 'Hello' },
    { type: 'message_guarded', turnId: 'a', text: 'Card ****' },
    { type: 'message_guarded', turnId: 'b' },
    { type: 'turn_finished', turnId: 'b', result: { status: 'refused', reason: 'guard', text: 'Not that.' } },
    { type: 'reply', turnId: 'c', text: 'Hi' },
  ].map((event, index) => ({ ...event, cursor: index + 1 }));
  const chat = { events: ({ after }) => log.slice(after) };
  for (const limit of [1, 2, 3, 200]) {
    const all = [];
    for (let after = '0'; after; ) {
      const { messages, nextCursor } = await readMessages(chat, { limit, after: Number(after), until: log.length });
      all.push(...messages.map(({ text, guarded }) => [text, guarded]));
      after = nextCursor;
    }
    expect(all).toEqual([
      ['Card ****', 'replaced'],
      ['', 'blocked'],
      ['Hello', undefined],
      ['Not that.', 'blocked'],
      ['Hi', undefined],
    ]);
  }
});
