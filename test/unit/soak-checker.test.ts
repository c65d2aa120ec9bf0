import { expect, test } from 'vitest';
import { check } from '../../dev/soak/checker.ts';
import { breakGuard, SERVER_GUARDS } from '../../dev/soak/guards.ts';
import { makePlan, plannedKinds } from '../../dev/soak/plan.ts';
import { workflowCode } from '../support/memory/temporal.ts';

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
    planned: ['deploy', 'flood'],
    resets: [],
    deploys: [{ kind: 'deploy', release: 1 }],
    floods: [{ kind: 'flood', conversationId: 'c1', bytes: 1 }],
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
      approvalId: 'first',
      callId: 'a',
      approver,
      verdict: 'approve',
      input: { ...transfer },
      at: 1,
      status: 'recorded',
    })),
    settlements: [{ callId: 'b', ref: letter.ref, outcome: 'applied', status: 'recorded' }],
    ledger: [
      {
        receipt: 'receipt-0',
        tool: 'transfer',
        userId: 'u1',
        callId: 'a',
        key: 'k0',
        input: transfer,
        release: 0,
        at: 2,
      },
      {
        receipt: 'receipt-1',
        tool: 'send_letter',
        userId: 'u1',
        callId: 'b',
        key: 'k1',
        input: letter,
        release: 0,
        at: 2,
      },
    ],
    requests: [{ userId: 'u1', messages: messages(), at: 5 }],
    refusedRequests: [],
    workflows: [{ id: 's', type: 'steadyhandSegment', status: 'COMPLETED', bytes: 21 * 2 ** 20 }],
    crashes: [],
  };
}

const set = Object.assign;
const read = (record) => record.requests[0].messages;
const chat = (record) => record.conversations[0];
const remark = (record, ...texts) =>
  read(record).push({ role: 'user', content: texts.map((text) => ({ type: 'text', text })) });

const reset = (record, at = 1.5, id = 'c1') =>
  record.resets.push({ kind: 'reset', conversationId: id, workflowId: id, at, doneAt: at });
const ended = (record, id, status) => record.workflows.push({ id, type: 'steadyhandConversation', status, bytes: 1 });
const denial = (record, approvalId, at) =>
  record.decisions.push({ ...record.decisions[1], verdict: 'deny', approvalId, at });
const toldOfFailure = (record, at) => {
  set(read(record)[2].content[0], { is_error: true });
  set(record.requests[0], { at });
};
const commit = (record, ref) => record.ledger.push({ ...record.ledger[1], callId: 'z', key: 'k2', input: { ref } });
const rewound = (callId, ref) =>
  `This conversation was rewound. In the part that is gone, x was called (call ${callId}) with {"ref":"${ref}"}, and that may have taken effect.`;
const amount = (record, cents) => {
  for (const { input } of [record.ledger[0], ...record.decisions]) set(input, { cents });
};

const DOCTORED = {
  'no duplicate write': {
    'a second attempt lands': (r) => r.ledger.push(r.ledger[1]),
    'a second call lands': (r) => r.ledger.push({ ...r.ledger[1], callId: 'z', key: 'k2' }),
    'a reset runs it again': (r) => [reset(r), commit(r, 'c1-t0-a')],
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
    'its worker wanted clerks for less': (r) => [
      amount(r, 3000),
      r.decisions.splice(1),
      set(r.ledger[0], { release: 1 }),
    ],
    'its worker wanted a bill confirmed': (r) => [
      amount(r, 3000),
      r.decisions.shift(),
      set(r.ledger[0], { tool: 'pay_bill', release: 1 }),
    ],
    'a denied bill ran on a worker that wants no approval': (r) => [
      denial(r, 'first', 1),
      set(r.ledger[0], { tool: 'pay_bill' }),
    ],
    'a reset kept the approval, and dropped its denial': (r) => [denial(r, 'first', 0), reset(r, 0.5)],
    'a denied call was asked for again with no reset': (r) => denial(r, 'earlier', 0),
    'a call that was denied after the reset was asked for again': (r) => [reset(r, 0), denial(r, 'earlier', 0.5)],
    'it was denied after the reset': (r) => [reset(r, 0), denial(r, 'later', 1.5)],
  },
  'no accepted message lost or repeated': {
    'the transcript lacks it': (r) => chat(r).transcript.shift(),
    'the model read it twice': (r) => remark(r, '[message c1-t0]'),
    'a refused one was kept': (r) => set(chat(r).messages[0], { accepted: false }),
    'it got another answer': (r) => set(chat(r).messages[0].result, { text: 'Answer to c1-t1.' }),
    'nobody had interrupted it': (r) => set(chat(r).messages[0].result, { status: 'interrupted' }),
    'it failed after a reset': (r) => [reset(r), set(chat(r).messages[0], { resultAfterReset: { status: 'failed' } })],
    'a message of a flood was taken': (r) =>
      chat(r).transcript.push({ role: 'user', content: '[message c1-flood0] x' }),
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
    'a run was terminated, and another conversation reset': (r) => [reset(r, 1, 'c2'), ended(r, 'c1', 'TERMINATED')],
    'one reset is to explain two terminated runs': (r) => [
      reset(r),
      ended(r, 'c1', 'TERMINATED'),
      ended(r, 'c1', 'TERMINATED'),
    ],
    'a sub-agent was cancelled with no reset': (r) => ended(r, 'c1/back_office-1', 'CANCELLED'),
    "a reset's sub-agent still runs": (r) => [reset(r), ended(r, 'c1/back_office-1', 'RUNNING')],
    'an unknown write outlived a reset unsettled': (r) => [reset(r), r.settlements.pop()],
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
    'a background outcome never came': (r) => [
      set(chat(r).transcript[2].content[0], { content: 'It is waiting for approval and has not run yet.' }),
      r.settlements.push({ ...r.settlements[0], ref: 'c1-t0-a' }),
    ],
    'a write from before a reset is said to have failed': (r) => [reset(r, 3), toldOfFailure(r, 4)],
    'a write landed after its failure, with no reset between': (r) => [toldOfFailure(r, 1), reset(r, 3)],
    'a forgotten write is settled wrongly': (r) => [
      reset(r),
      remark(r, rewound('z', 'c1-t0-z'), 'An operator checked the x call z. It took effect.'),
    ],
  },
  'no forgotten write': {
    'nobody heard of a write of an abandoned branch': (r) => [reset(r), commit(r, 'c1-t0-z')],
    "nobody heard of an abandoned sub-agent's write": (r) => [reset(r), commit(r, 'c1-t0-z-office')],
  },
  'no run over 24 MB': {
    'a flood filled one': (r) => set(r.workflows[0], { bytes: 25 * 2 ** 20 }),
  },
  'no planned reset, deploy or flood left out': {
    'nothing was reset': (r) => r.planned.push('reset'),
    'nothing was deployed': (r) => r.deploys.pop(),
    'nothing was flooded': (r) => r.floods.pop(),
  },
};

const ALLOWED = {
  'a reset terminates a run and cancels its sub-agent': (r) => [
    reset(r),
    ended(r, 'c1', 'TERMINATED'),
    ended(r, 'c1/back_office-1', 'CANCELLED'),
  ],
  'a reset forgets a denied approval, and the next is granted': (r) => [denial(r, 'earlier', 0), reset(r, 0.5)],
  'a call fails, and succeeds after a reset': (r) => [toldOfFailure(r, 1), reset(r)],
  "an operator finds an abandoned sub-agent's write": (r) => [
    reset(r),
    commit(r, 'c1-t0-z-office'),
    r.settlements.push({ ...r.settlements[0], ref: 'c1-t0-z' }),
  ],
  'a worker that is yet to be replaced wants no clerks': (r) => [amount(r, 3000), r.decisions.splice(1)],
};

const failures = (record) => check(record).flatMap(({ name, violations }) => (violations.length > 0 ? [name] : []));

test('a clean record passes every check, and every check has doctored records below', () => {
  expect(failures(cleanRecord())).toEqual([]);
  expect(check(cleanRecord()).map(({ name }) => name)).toEqual(Object.keys(DOCTORED));
});

test.each(Object.entries(ALLOWED))('no check fails when %s', (_, change) => {
  const record = cleanRecord();
  change(record);
  expect(failures(record)).toEqual([]);
});

for (const [name, cases] of Object.entries(DOCTORED)) {
  test.each(Object.entries(cases))(`only "${name}" fails when %s`, (_, doctor) => {
    const record = cleanRecord();
    doctor(record);
    expect(failures(record)).toEqual([name]);
  });
}

test('the run that CI makes plans every kind of reset, deploy and flood', () => {
  expect(plannedKinds(makePlan('1', 60)).sort()).toEqual(plannedKinds(makePlan('1', 500)).sort());
});

test('the guards that only a server can try are still where --break looks for them', () => {
  const code = workflowCode();
  for (const guard of SERVER_GUARDS) expect(breakGuard(code, guard) === code, guard).toBe(false);
});
