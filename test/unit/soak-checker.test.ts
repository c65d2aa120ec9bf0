import { expect, test } from 'vitest';
import { check } from '../../dev/soak/checker.ts';

const user = { id: 'u1', tenant: 'bank' };
const clerk = (id) => ({ id, tenant: 'bank', roles: ['finance'] });

/** One approved transfer, and one letter whose outcome was unknown until an operator found it. */
function cleanRecord() {
  const transfer = { ref: 'c1-t0-a', cents: 6000, account: 'account-u1' };
  const letter = { ref: 'c1-t0-b', cents: 1 };
  const messages = () => [
    { role: 'user', content: '[message c1-t0]' },
    {
      role: 'assistant',
      content: [
        { type: 'tool_use', id: 'a', name: 'transfer', input: { ...transfer } },
        { type: 'tool_use', id: 'b', name: 'send_letter', input: { ...letter } },
      ],
    },
    {
      role: 'user',
      content: [
        { type: 'tool_result', tool_use_id: 'a', content: '{"receipt":"receipt-0"}' },
        { type: 'tool_result', tool_use_id: 'b', content: 'It may or may not have taken effect.', is_error: true },
      ],
    },
    { role: 'user', content: 'An operator checked the send_letter call b. It took effect.' },
  ];
  const result = { status: 'answered', text: 'Answer to c1-t0.' };
  return {
    conversations: [
      {
        id: 'c1',
        user,
        interrupted: false,
        messages: [{ id: 'c1-t0', accepted: true, result }],
        transcript: messages(),
      },
    ],
    decisions: [user, clerk('e1'), clerk('e2')].map((approver) => ({
      callId: 'a',
      approver,
      verdict: 'approve',
      input: { ...transfer },
      at: 1,
      status: 'recorded',
    })),
    settlements: [{ callId: 'b', status: 'recorded' }],
    ledger: [
      { receipt: 'receipt-0', tool: 'transfer', userId: 'u1', callId: 'a', key: 'k0', input: transfer, at: 2 },
      { receipt: 'receipt-1', tool: 'send_letter', userId: 'u1', callId: 'b', key: 'k1', input: letter, at: 2 },
    ],
    requests: [{ userId: 'u1', messages: messages() }],
    refusedRequests: [],
    workflows: [{ id: 's', type: 'steadyhandSegment', status: 'COMPLETED' }],
    crashes: [],
  };
}

const set = Object.assign;
const read = (record) => record.requests[0].messages;
const chat = (record) => record.conversations[0];
const remark = (record, ...texts) =>
  read(record).push({ role: 'user', content: texts.map((text) => ({ type: 'text', text })) });

const DOCTORED = {
  'no duplicate write': {
    'a second attempt lands': (r) => r.ledger.push(r.ledger[1]),
    'a second call lands': (r) => r.ledger.push({ ...r.ledger[1], callId: 'z', key: 'k2' }),
  },
  'no unapproved write': {
    'the user never approved': (r) => r.decisions.shift(),
    'one clerk voted twice': (r) => set(r.decisions[2], { approver: clerk('e1') }),
    'the requester voted as a clerk': (r) => set(r.decisions[2], { approver: clerk('u1') }),
    'a voter lacks the role': (r) => set(r.decisions[2].approver, { roles: [] }),
    'a voter is of another tenant': (r) => set(r.decisions[2].approver, { tenant: 'other' }),
    'a vote came after the write': (r) => set(r.decisions[2], { at: 3 }),
    'a vote was turned down': (r) => set(r.decisions[2], { status: 'already_settled' }),
    'other arguments ran': (r) => set(r.ledger[0].input, { cents: 6001 }),
    'it was denied': (r) => r.decisions.push({ ...r.decisions[1], verdict: 'deny' }),
    'a refund had no vote': (r) => set(r.ledger[1], { tool: 'refund' }),
    'a plain write changed on the way': (r) => set(r.ledger[1].input, { cents: 2 }),
  },
  'no accepted message lost or repeated': {
    'the transcript lacks it': (r) => chat(r).transcript.shift(),
    'the model read it twice': (r) => remark(r, '[message c1-t0]'),
    'a refused one was kept': (r) => set(chat(r).messages[0], { accepted: false }),
    'it got another answer': (r) => set(chat(r).messages[0].result, { text: 'Answer to c1-t1.' }),
    'nobody had interrupted it': (r) => set(chat(r).messages[0].result, { status: 'interrupted' }),
  },
  'no invalid request': {
    'the API refused one': (r) => r.refusedRequests.push('Invalid signature'),
    'results are out of order': (r) => read(r)[2].content.reverse(),
    'a call has no result': (r) => read(r).splice(2),
  },
  'no stuck workflow': {
    'a segment still runs': (r) => set(r.workflows[0], { status: 'RUNNING' }),
    'a workflow failed': (r) => set(r.workflows[0], { status: 'FAILED' }),
    'a conversation never ended': (r) => set(chat(r), { transcript: undefined }),
    'a turn has no result': (r) => set(chat(r).messages[0], { result: undefined }),
    'no operator heard of an unknown write': (r) => r.settlements.pop(),
    'a worker crashed': (r) => r.crashes.push('A worker ended unasked: 1'),
  },
  "no user's data in another's conversation": {
    "the model read another's statement": (r) => remark(r, 'private-u12'),
    'the model read a credential': (r) => remark(r, 'credential-of-u1'),
    'a write ran as another user': (r) => set(r.ledger[1], { userId: 'u2' }),
  },
  'no wrong "done" or "failed"': {
    'a committed write is said to have failed': (r) => set(read(r)[2].content[0], { is_error: true }),
    'a missing write is said to be done': (r) => r.ledger.shift(),
    "a write got another's receipt": (r) => set(read(r)[2].content[0], { content: 'receipt-1' }),
    'a settlement is passed on wrongly': (r) => set(read(r)[3], { content: 'An operator checked the x call b. No.' }),
    'a background outcome is wrong': (r) => remark(r, 'The call a is no longer waiting for approval.', 'Denied.'),
    'a background outcome never came': (r) =>
      set(chat(r).transcript[2].content[0], { content: 'It is waiting for approval and has not run yet.' }),
  },
};

const failures = (record) => check(record).flatMap(({ name, violations }) => (violations.length > 0 ? [name] : []));

test('a clean record passes every check, and every check has doctored records below', () => {
  expect(failures(cleanRecord())).toEqual([]);
  expect(check(cleanRecord()).map(({ name }) => name)).toEqual(Object.keys(DOCTORED));
});

for (const [name, cases] of Object.entries(DOCTORED)) {
  test.each(Object.entries(cases))(`only "${name}" fails when %s`, (_, doctor) => {
    const record = cleanRecord();
    doctor(record);
    expect(failures(record)).toEqual([name]);
  });
}
