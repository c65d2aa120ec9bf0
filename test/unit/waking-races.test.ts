// Orders of events that are too rare, or too large, for the stories of promises.test.ts.
import { expect, test } from 'vitest';
import { SIZES } from '../../contract/sizes.ts';
import { completionIdOf } from '../../contract/waiting.ts';
import { memoryConversation, planned } from '../support/memory/conversation.ts';

const user = { id: 'u' };
const staff = { id: 'e', roles: ['support', 'finance'] };
const gate = (needs) => ({ needs, expiresInMs: 600_000, background: true });
const waiting = { value: { kind: 'waiting', expiresInMs: 600_000, background: false, attempt: 1 } };
const steer = (chat) => chat.send('Wait', { whenBusy: 'steer' });
const outcomes = (chat) => chat.log('call_finished').map(({ outcome }) => outcome);

function started(calls) {
  const chat = memoryConversation();
  chat.send();
  chat.reply(calls);
  return chat;
}

function approve(chat, approver, more) {
  chat.signal('decision', { approvalId: chat.state().approvals[0].id, verdict: 'approve', approver, ...more });
}

test('an answer that arrives with an interruption releases nothing that an unread steering message holds', () => {
  const chat = started([planned('pay', 'pay', {}, { effect: 'write', gate: gate(['user']) })]);
  chat.reply('It waits.');
  chat.send('Another thing');
  steer(chat);
  approve(chat, user);
  chat.temporal.signal('c', 'message', { content: 'Stop', whenBusy: 'interrupt' });
  chat.reply('About the other thing.');
  expect(chat.running()).toEqual([]);
  chat.reply('I have read it all.');
  expect(chat.running()).toEqual(['pay']);
});

test('a steering message does not join a farewell, in which the model could withdraw nothing', () => {
  const chat = started([planned('off', 'hand_off')]);
  const instruction = { type: 'hand_off', to: { role: 'support' }, expiresInMs: 600_000 };
  chat.end('off', { value: { kind: 'instruction', instruction, attempt: 1 } });
  chat.signal('hand_back', { by: staff });
  steer(chat);
  chat.reply('A person will answer.');
  expect(chat.activities().map(({ name, input }) => [name, input.sumUp])).toEqual([['steadyhand.model', undefined]]);
});

test('a question is passed over if the answer that was being checked when the user steered is refused', () => {
  const chat = started([planned('ask', 'ask_user', {}, { waitsFor: 'question' })]);
  chat.end('ask', waiting);
  chat.signal('completion', { completionId: chat.state().waitingCalls[0].completionId, result: 'Maybe' });
  steer(chat);
  chat.end('complete', { value: { outcome: 'invalid', detail: 'Pick a choice.' } });
  expect(outcomes(chat)).toEqual(['not_run']);
});

test('a held approval is released by what its edited arguments need', () => {
  const needing = (role) => ({ effect: 'write', gate: gate([{ role, count: 1 }]) });
  const chat = started([planned('pay', 'pay', { cents: 1 }, needing('support'))]);
  chat.reply('It waits.');
  steer(chat);
  approve(chat, staff, { input: { cents: 9 } });
  chat.end('plan', { value: planned('pay', 'pay', { cents: 9 }, needing('finance')).plan });
  expect(chat.running()).toEqual([]);
  chat.reply('It still waits.');
  expect(chat.running()).toEqual(['pay']);
});

test('a held approval that is edited loses the preview that staff had of the old arguments', () => {
  const shown = {
    effect: 'write',
    gate: { ...gate([{ role: 'finance', count: 1 }]), hasPreview: true, hasStaffPreview: true },
  };
  const chat = started([planned('pay', 'pay', { cents: 9 }, shown)]);
  for (const value of ['Pay 9', 'Staff: pay 9']) chat.end('preview', { value });
  chat.reply('It waits.');
  expect(JSON.stringify(chat.state())).toContain('Staff: pay 9');
  steer(chat);
  approve(chat, staff, { input: { cents: 4 } });
  chat.end('plan', { value: planned('pay', 'pay', { cents: 4 }, shown).plan });
  expect(chat.state().approvals).toMatchObject([{ input: { cents: 4 } }]);
  expect(JSON.stringify(chat.state())).not.toMatch(/pay 9/i);
});

test('steering stops a waiting read for which the background has no room', () => {
  const chat = memoryConversation();
  const text = 'x'.repeat(SIZES.heldCallBytes * 0.6);
  chat.send();
  for (const id of ['a', 'b', 'c']) {
    chat.reply([planned(id, 'search', { id, text }, { fingerprint: id })]);
    chat.end(id, waiting);
    steer(chat);
  }
  expect(chat.state().waitingCalls.map(({ callId }) => callId)).toEqual(['a', 'b']);
  expect(outcomes(chat)).toEqual(['not_run']);
});

test('events that fall due cannot fill the queue without end', () => {
  const chat = memoryConversation();
  chat.send();
  for (let count = 0; count <= SIZES.queuedMessages; count++) {
    chat.signal('tell', { text: 'News', at: chat.temporal.now + 100 });
    chat.advance(100);
  }
  expect(chat.state().queuedMessages).toBe(SIZES.queuedMessages);
  expect(chat.log('receipt').at(-1).result.status).toBe('queue_full');
});

function resetAfterJobStarted(forgotten) {
  const call = planned('wire', 'wire', {}, { effect: 'write', settleTimeMs: 0 });
  const chat = started([call]);
  chat.temporal.runs.get('c').runId = 'after-reset';
  chat.end('wire', { value: { kind: 'reset' } });
  chat.end('recall', { value: { runId: 'after-reset', forgotten: [{ callId: 'wire', ...forgotten }] } });
  chat.end('reconcile', { value: { status: 'not_applied' } });
  chat.advance(60_000);
  return { chat, completionId: completionIdOf('c', { callId: 'wire', plan: call.plan }) };
}

test('a completion counts while a reset has its call in doubt, whatever reconcile had read', () => {
  const { chat, completionId } = resetAfterJobStarted();
  chat.signal('completion', { completionId, result: 'Sent' });
  chat.end('reconcile', { value: { status: 'not_applied' } });
  chat.end('complete', { value: { outcome: 'ok', content: 'Sent' } });
  expect(outcomes(chat)).toEqual(['ok']);
});

test('a job that a reset forgot is not started again because it has not taken effect yet', () => {
  const { chat, completionId } = resetAfterJobStarted({ startedJob: true });
  chat.end('reconcile', { value: { status: 'not_applied' } });
  expect(outcomes(chat)).toEqual(['unknown']);
  chat.signal('completion', { completionId, result: 'Sent' });
  expect(chat.log('receipt')[0].result).toEqual({
    status: 'already_settled',
    detail: expect.stringMatching(/operator/),
  });
});
