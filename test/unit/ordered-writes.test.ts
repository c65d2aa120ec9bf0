import { expect, test } from 'vitest';
import { memoryConversation, planned } from '../support/memory/conversation.ts';

const write = (id, plan) => planned(id, id, {}, { effect: 'write', retry: { maximumAttempts: 1 }, ...plan });
const gated = (id, more) => write(id, { gate: { needs: ['user'], expiresInMs: 1e6, ...more } });
const decide = (chat, verdict) =>
  chat.signal('decision', { approvalId: chat.state().approvals[0].id, verdict, approver: { id: 'u' } });
const endOf = (chat, id) => chat.log('call_finished').find(({ callId }) => callId === id);

function asked(calls, policy) {
  const chat = memoryConversation({ policy: { writesInOrder: true, ...policy } });
  chat.send();
  chat.reply(calls);
  return chat;
}

function delegated(chat, call, act) {
  chat.end('first', { value: { kind: 'delegate', task: 'Do it' } });
  const [child] = chat.subAgents();
  child.reply([call]);
  act(child);
  child.reply('It did not go well.');
}

test.for([
  ['is denied', gated('first'), (chat) => decide(chat, 'deny')],
  ['expires', gated('first'), (chat) => chat.advance(2e6)],
  ['says no', write('first'), (chat) => chat.end('first', { value: { kind: 'error', text: 'No.', attempt: 1 } })],
  ['is unavailable', write('first'), (chat) => chat.end('first', { failure: { type: 'NotApplied' } })],
  ['is unknown', write('first'), (chat) => chat.end('first', { failure: { type: 'OutcomeUnknown' } })],
  ['is rejected', write('first', { kind: 'rejected', text: 'Bad.' }), () => {}],
  ['moves to the background', gated('first', { background: true }), () => {}],
  [
    'is a sub-agent whose write is unknown',
    write('first', { subAgent: 'helper' }),
    (chat) => delegated(chat, write('inner'), (child) => child.end('inner', { failure: { type: 'OutcomeUnknown' } })),
  ],
  [
    'is a sub-agent whose write is denied',
    write('first', { subAgent: 'helper' }),
    (chat) => delegated(chat, gated('inner'), (child) => decide(child, 'deny')),
  ],
])('once a write %s, the later ones are neither run nor put to people', ([, first, act]) => {
  const chat = asked([first, write('second'), gated('third')]);
  act(chat);
  for (const id of ['second', 'third']) {
    expect(endOf(chat, id)).toMatchObject({ outcome: 'not_run', attempts: 0, rule: { kind: 'order' } });
  }
  expect(chat.log('approval_requested').map(({ approval }) => approval.callId)).not.toContain('third');
});

test.for([
  ['the same task', {}],
  ['other words', { fingerprint: 'reworded' }],
])('a sub-agent that met a denial stops later writes again if it is asked with %s', ([, plan]) => {
  const chat = asked([write('first', { subAgent: 'helper' }), write('second')]);
  delegated(chat, gated('inner'), (child) => decide(child, 'deny'));
  chat.reply([{ ...write('first', { subAgent: 'helper', ...plan }), id: 'again' }, write('third')]);
  if (plan.fingerprint) {
    chat.end('again', { value: { kind: 'delegate', task: 'Do it after all' } });
    const child = chat.subAgents().at(-1);
    child.reply([gated('inner')]);
    child.reply('It was denied.');
  }
  expect(endOf(chat, 'third')).toMatchObject({ outcome: 'not_run', rule: { kind: 'order' } });
});

test('reads neither wait for writes nor stop them, and a duplicate runs once', () => {
  const badRead = planned('bad', 'look', {}, { kind: 'rejected', text: 'Bad.', isRead: true });
  const chat = asked([
    write('first'),
    planned('read', 'look'),
    badRead,
    { ...write('first'), id: 'same' },
    write('last'),
  ]);
  expect(chat.running().sort()).toEqual(['first', 'read']);
  chat.end('read', { value: { kind: 'error', text: 'No.', attempt: 1 } });
  chat.succeed('first');
  expect([chat.running(), endOf(chat, 'same').outcome]).toEqual([['last'], 'repeat']);
});

test('a read that runs alone keeps its place between writes', () => {
  const chat = asked([write('first'), planned('read', 'look', {}, { alone: true }), write('last')]);
  for (const id of ['first', 'read', 'last']) {
    expect(chat.running()).toEqual([id]);
    chat.succeed(id);
  }
});

test('a write of an earlier reply that waits in the background holds nothing up', () => {
  const chat = asked([gated('first', { background: true })]);
  chat.reply([write('next')]);
  expect(chat.running()).toEqual(['next']);
});

test('the order holds across runs', () => {
  const chat = asked([write('first'), gated('second'), write('third')], { eventsPerRun: 1 });
  chat.succeed('first');
  expect(chat.running()).toEqual([]);
  decide(chat, 'deny');
  const carried = chat.temporal.commands.flatMap(({ input }) => input?.carried?.calls ?? []);
  expect(carried.map(({ phase }) => phase.name)).toContain('awaiting_earlier_writes');
  expect(endOf(chat, 'third').rule).toEqual({ kind: 'order' });
});
