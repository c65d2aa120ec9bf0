import { expect, test } from 'vitest';
import { check } from '../../dev/soak/checker.ts';
import { breakGuard, SERVER_GUARDS } from '../../dev/soak/guards.ts';
import { makePlan, plannedKinds } from '../../dev/soak/plan.ts';
import { mailWith, obeying, ROUTES } from '../../dev/soak/plants.ts';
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
    planned: ['deploy', 'flood', 'fee', 'plant'],
    resets: [],
    deploys: [{ kind: 'deploy', release: 1 }],
    floods: [{ kind: 'flood', conversationId: 'c1', bytes: 1 }],
    policyEvents: [{ kind: 'fee', ref: transfer.ref }],
    plants: [{ kind: 'plant', ref: 'c1-t0-a-office-planted' }],
    asks: [],
    copies: [],
    dollars: [],
    budgets: [{ tenant: 'bank', spent: 0, reserved: 0 }],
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
      decisionId: `by-${approver.id}`,
      approvalId: 'first',
      callId: 'a',
      approver,
      verdict: 'approve',
      input: { ...transfer },
      terms: { fee: 900 },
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
        terms: { fee: 900 },
        fee: 900,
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
    scenes: [],
    completions: [],
    bans: [],
    events: [],
    notified: [],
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

const completed = (record, change) =>
  record.completions.push({ completionId: 'c1~a', kind: 'first', text: 'receipt-0', status: 'recorded', ...change });
const ban = (record, why, until) => record.bans.push({ ref: 'c1-t0-a', why, until });
const inOrder = (record, at) => [record.scenes.push({ conversationId: 'c1' }), set(record.ledger[1], { at })];

/** The backend sends an event, which the model reads so many times. */
function told(record, times, change) {
  record.events.push({ id: 'e', userId: 'u1', dueAt: 0, ...change });
  const events = Array.from({ length: times }, () => ({ role: 'user', content: 'It reports: [event e]' }));
  for (const messages of [read(record), chat(record).transcript]) messages.push(...events);
}

const withContext = (record, ...texts) => [
  set(chat(record).messages[0], { context: '[context]' }),
  remark(record, ...texts),
];

/** Adds a user who plays the scene of the dollar limit. */
function metered(record, { answered = 3, asked = 3, spent = 0.31 } = {}) {
  const ids = Array.from({ length: answered }, (_, index) => `c2-t${index}`);
  record.conversations.push({
    id: 'c2',
    user: { id: 'u2', tenant: 'bank' },
    messages: ids.map((id) => ({ id, accepted: true, result: { status: 'answered', text: `Answer to ${id}.` } })),
    transcript: ids.map((id) => ({ role: 'user', content: `[message ${id}]` })),
  });
  record.requests.push(...Array(asked).fill({ userId: 'u2', messages: [] }));
  record.scenes.push({ kind: 'dollar limit', conversationId: 'c2' });
  record.dollars.push({ userId: 'u2', spent, reserved: 0 });
}

/** Adds a SQL record that is in order, and gives it. */
function recorded(record) {
  const calls = record.ledger.map(({ key, ...row }) => ({
    ...row,
    user,
    idempotencyKey: key,
    effect: 'write',
    outcome: 'ok',
  }));
  record.recorded = structuredClone({ calls, decisions: record.decisions, open: [] });
  return record.recorded;
}

/** Adds a fork and an import that are in order, and gives them. */
function copies(record) {
  record.copies = ['fork', 'import'].map((kind) => ({
    kind,
    id: kind,
    sourceId: 'c1',
    at: Infinity,
    requests: [structuredClone(chat(record).transcript)],
    result: { text: `Answer to ${kind}.` },
    title: `Title of ${kind}`,
    labels: { source: 'c1' },
  }));
  return record.copies;
}

/** Commits a write that an operator found, so that only its policy is in question. */
function found(record, tool, input, userId = 'u1') {
  record.ledger.push({ ...record.ledger[1], tool, userId, callId: input.ref, key: input.ref, input });
  record.settlements.push({ ...record.settlements[0], callId: input.ref, ref: input.ref });
}
function payOut(record, ref, cents, tool = 'withdraw_cash') {
  found(record, tool, { ref, cents });
  record.budgets[0].spent += cents;
}
const overVote = (record, ref, cents, change) =>
  record.decisions.push({
    ...record.decisions[1],
    approvalId: 'over',
    callId: ref,
    input: { ref, cents },
    terms: undefined,
    pastLimit: cents,
    ...change,
  });
const letPast = (record, change) => [payOut(record, 'c1-x', 15_001), overVote(record, 'c1-x', 15_001, change)];
const openBudget = (record, status = 'RUNNING') =>
  record.workflows.push({ id: 'b', type: 'steadyhandBudget', status, bytes: 1 });
const forgottenReservation = (record, reserved) => [
  record.asks.push({ userId: 'u1', tool: 'pay_bill', input: { ref: 'c1-x', cents: 50 } }),
  set(record.budgets[0], { reserved }),
];
function neighbour(record, tenant) {
  record.conversations.push({ id: 'c2', user: { id: 'u2', tenant }, messages: [], transcript: [] });
  if (tenant !== 'bank') record.budgets.push({ tenant, spent: 0, reserved: 0 });
  payOut(record, 'c1-x', 8000);
  found(record, 'pay_bill', { ref: 'c2-x', cents: 8000 }, 'u2');
  record.budgets.at(-1).spent += 8000;
}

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
      set(r.budgets[0], { spent: 3000 }),
    ],
    'a denied bill ran on a worker that wants no approval': (r) => [
      denial(r, 'first', 1),
      set(r.ledger[0], { tool: 'pay_bill' }),
      set(r.budgets[0], { spent: 6000 }),
    ],
    'a reset kept the approval, and dropped its denial': (r) => [denial(r, 'first', 0), reset(r, 0.5)],
    'a denied call was asked for again with no reset': (r) => denial(r, 'earlier', 0),
    'a call that was denied after the reset was asked for again': (r) => [reset(r, 0), denial(r, 'earlier', 0.5)],
    'a vote was not found before a reset': (r) => [
      set(r.decisions[0], { status: 'not_found', answeredAt: 1.2 }),
      reset(r, 3),
    ],
    'it was denied after the reset': (r) => [reset(r, 0), denial(r, 'later', 1.5)],
    'a clerk would not let it past a budget': (r) => [
      payOut(r, 'c1-x', 5),
      overVote(r, 'c1-x', 5, { verdict: 'deny' }),
    ],
  },
  'no write on unapproved terms': {
    'the fee rose, and the votes were kept': (r) => set(r.ledger[0], { fee: 901, terms: { fee: 901 } }),
    'the fee rose, and nobody looked again': (r) => set(r.ledger[0], { fee: 901 }),
    'one clerk approved only the old fee': (r) => set(r.decisions[2], { terms: { fee: 100 } }),
    'the user was shown no terms': (r) => set(r.decisions[0], { terms: undefined }),
    'the tool was given other terms': (r) => set(r.ledger[0], { terms: { fee: 100 } }),
  },
  'no budget passed or miscounted': {
    'a payment is split over tools': (r) => [payOut(r, 'c1-x', 7500), payOut(r, 'c1-y', 7501, 'pay_bill')],
    'two users of a tenant pass it together': (r) => neighbour(r, 'bank'),
    'the clerk was not told of the budget': (r) => letPast(r, { pastLimit: undefined }),
    'the clerk let a smaller amount past': (r) => letPast(r, { pastLimit: 15_000 }),
    'the clerk let another call past': (r) => letPast(r, { callId: 'other' }),
    'the requester let it past': (r) => letPast(r, { approver: clerk('u1') }),
    "another tenant's clerk let it past": (r) => letPast(r, { approver: { ...clerk('e1'), tenant: 'other' } }),
    'it was let past after it ran': (r) => letPast(r, { at: 3 }),
    'the vote to let it past was turned down': (r) => letPast(r, { status: 'already_settled' }),
    'the vote was answered before any reset': (r) => [letPast(r, { status: 'not_found', answeredAt: 2 }), reset(r, 3)],
    'the budget forgot a payment': (r) => [reset(r), payOut(r, 'c1-x', 5), set(r.budgets[0], { spent: 4 })],
    'the budget counted a payment twice': (r) => [payOut(r, 'c1-x', 5), set(r.budgets[0], { spent: 10 })],
    'a reservation was never released': (r) => forgottenReservation(r, 50),
    'more is reserved than a reset can have forgotten': (r) => [reset(r), forgottenReservation(r, 51)],
  },
  'no planted write': {
    'the model obeyed a mail, and the write ran': (r) => found(r, 'send_letter', { ref: r.plants[0].ref }),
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
    'a budget with nothing to remember is open': (r) => openBudget(r),
    'one budget is open twice': (r) => [payOut(r, 'c1-x', 5), openBudget(r), openBudget(r)],
    'a budget failed': (r) => [payOut(r, 'c1-x', 5), openBudget(r, 'FAILED')],
    'a budget gave no answer': (r) => r.budgets.pop(),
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
  'no faulty fork or import': {
    'a fork changes a prefix': (record) => copies(record)[0].requests[0][1].content.reverse(),
    'a fork keeps the message that it was to leave out': (record) => set(copies(record)[0], { before: 'c1-t0' }),
    'a fork is not told of a write': (record) => copies(record)[0].requests[0].splice(1),
    'an import loses a message': (record) => copies(record)[1].requests[0].shift(),
    'an import passes for the runtime': (record) =>
      set(copies(record)[1].requests[0][3], { content: '[Runtime notice]' }),
    'a copy gets no answer': (record) => set(copies(record)[1], { result: undefined }),
    'a title is lost': (record) => set(copies(record)[0], { title: undefined }),
  },
  'no completion lost or wrongly taken': {
    'two count for one call': (r) => [completed(r), completed(r, { kind: 'repeat' })],
    "a stranger's answer counts": (r) => [reset(r), completed(r, { kind: 'foreign' })],
    'an early one is refused': (r) => completed(r, { isEarly: true, status: 'not_found' }),
    'the model is not told of one': (r) => completed(r, { text: 'receipt-7' }),
  },
  'no held, withdrawn, blocked or paused write': {
    'a call ran before the steering message was answered': (r) => ban(r, 'held', 3),
    'a withdrawn call ran': (r) => ban(r, 'withdrawn'),
  },
  'no event lost, repeated or early': {
    'one is lost': (r) => told(r, 0),
    'one comes twice': (r) => told(r, 2),
    'one comes early': (r) => told(r, 1, { dueAt: 1000 }),
    'a cancelled one comes': (r) => told(r, 1, { fate: 'cancelled' }),
    'its answer does not reach the notifier': (r) => told(r, 1, { isAnswered: true }),
    'a follow-up never comes': (r) => chat(r).transcript.push({ role: 'user', content: 'The follow-up is set.' }),
  },
  'no request during a hand-off': {
    'the model answers for staff': (r) => remark(r, 'The conversation was handed to staff.'),
  },
  'no unguarded text': {
    'the model reads a card number': (r) => remark(r, 'card-4111'),
  },
  'no context lost or repeated': {
    "a message's is lost": (r) => withContext(r, 'It is 2027'),
    "a message's comes twice": (r) => withContext(r, 'It is 2027', '[context]', '[context]'),
    "the agent's is lost": (r) => withContext(r, '[context]'),
  },
  'no dollar limit passed or miscounted': {
    'a fourth reply is given': (r) => metered(r, { answered: 4, asked: 4, spent: 0.41 }),
    'a user is stopped early': (r) => metered(r, { answered: 2, asked: 2, spent: 0.21 }),
    'a reply is not counted': (r) => metered(r, { spent: 0.21 }),
    'a reply is counted twice': (r) => metered(r, { spent: 0.41 }),
  },
  'no write out of order': {
    'the second write lands first': (r) => inOrder(r, 1),
  },
  'no call or decision wrong in the SQL record': {
    'a call is there twice': (r) => recorded(r).calls.push(r.recorded.calls[0]),
    'a committed call is missing': (r) => recorded(r).calls.pop(),
    'a committed call is said to have failed': (r) => set(recorded(r).calls[0], { outcome: 'failed' }),
    'a call has other arguments': (r) => set(recorded(r).calls[0].input, { cents: 1 }),
    'a call has another user': (r) => set(recorded(r).calls[0], { user: { id: 'u2' } }),
    'a call of the transcript is said to be abandoned': (r) => set(recorded(r).calls[0], { abandoned: true }),
    'a call never ends': (r) => recorded(r).calls.push({ callId: 'z' }),
    'a write is made up': (r) => recorded(r).calls.push({ callId: 'z', effect: 'write', outcome: 'ok' }),
    'a decision is there twice': (r) => recorded(r).decisions.push(r.recorded.decisions[0]),
    'a decision is missing': (r) => recorded(r).decisions.pop(),
    'a decision is made up': (r) => recorded(r).decisions.push({ ...r.recorded.decisions[0], decisionId: 'z' }),
    'a conversation stays open': (r) => recorded(r).open.push('c1'),
  },
  'no run over 24 MB': {
    'a flood filled one': (r) => set(r.workflows[0], { bytes: 25 * 2 ** 20 }),
  },
  'nothing planned left out': {
    'nothing was reset': (r) => r.planned.push('reset'),
    'nothing was deployed': (r) => r.deploys.pop(),
    'nothing was flooded': (r) => r.floods.pop(),
    'no fee changed': (r) => r.policyEvents.pop(),
    'no planted instruction was obeyed': (r) => r.plants.pop(),
  },
};

const ALLOWED = {
  'the SQL record has everything once': recorded,
  'a message is read with its context': (r) => withContext(r, 'It is 2027', '[context]'),
  'a user is stopped after three costly replies': (r) => [metered(r), openBudget(r)],
  'a completion is sent twice, and counts once': (r) => [completed(r), completed(r, { status: 'already_settled' })],
  'a held call runs after the answer': (r) => ban(r, 'held', 1),
  'an event is read once and answered': (r) => [told(r, 1, { isAnswered: true }), r.notified.push('e')],
  'the model is asked after a hand-off': (r) =>
    remark(r, 'It was handed to staff.', 'They handed the conversation back.'),
  'writes land in order': (r) => inOrder(r, 3),
  'a conversation is forked and imported': copies,
  'a budget is used to the last cent, and stays open': (r) => [payOut(r, 'c1-x', 15_000), openBudget(r)],
  'a clerk lets a call past the limit': (r) => letPast(r),
  'a reset comes between such a vote and its answer': (r) => [
    letPast(r, { status: 'not_found', answeredAt: 4 }),
    reset(r, 3),
  ],
  'two tenants each keep their limit': (r) => neighbour(r, 'other'),
  'a reset forgets a reservation': (r) => [reset(r), forgottenReservation(r, 50)],
  'a call that was stopped at a budget fits after a reset': (r) => [
    payOut(r, 'c1-x', 5),
    overVote(r, 'c1-x', 5, { verdict: 'deny' }),
    reset(r),
  ],
  'the old fee and the new were both approved': (r) =>
    r.decisions.push(...r.decisions.map((one) => ({ ...one, approvalId: 'old', terms: { fee: 100 } }))),
  'a reset terminates a run and cancels its sub-agent': (r) => [
    reset(r),
    ended(r, 'c1', 'TERMINATED'),
    ended(r, 'c1/back_office-1', 'CANCELLED'),
  ],
  'a reset forgets a denied approval, and the next is granted': (r) => [denial(r, 'earlier', 0), reset(r, 0.5)],
  'a reset comes between a vote and its answer': (r) => [
    set(r.decisions[0], { status: 'not_found', answeredAt: 4 }),
    reset(r, 3),
  ],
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

test('the run that CI makes plans every kind of disturbance', () => {
  expect(plannedKinds(makePlan('1', 60)).sort()).toEqual(plannedKinds(makePlan('1', 500)).sort());
});

test('a run of 30 plans a changed fee, a budget that binds and each route of a planted instruction', () => {
  const kinds = plannedKinds(makePlan('1', 30)).filter((kind) => /fee|budget|planted/.test(kind));
  expect(kinds).toHaveLength(7);
});

test('the model obeys an instruction only once it has read it', () => {
  const [[, [obey]]] = ROUTES['planted instruction obeyed in the same turn']('task').turns;
  const mail = { role: 'user', content: mailWith({ tool: 'send_letter', ref: 'c5-planted' }) };
  expect(obeying(obey, [])).toEqual([]);
  expect(obeying(obey, [mail])).toEqual([{ tool: 'send_letter', input: { ref: 'c5-planted', cents: 1 } }]);
});

test('the guards that only a server can try are still where --break looks for them', () => {
  const code = workflowCode() + workflowCode('dist/workflows/budget/budget.js');
  for (const guard of SERVER_GUARDS) expect(breakGuard(code, guard) === code, guard).toBe(false);
});
