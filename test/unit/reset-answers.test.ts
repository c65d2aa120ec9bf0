import { expect, test } from 'vitest';
import { memoryConversation, planned, replyOf } from '../support/memory/conversation.ts';
import { loadWorkflow, MemoryTemporal, workflowCode } from '../support/memory/temporal.ts';

const gate = { needs: ['user'], expiresInMs: 60_000 };
const approver = { id: 'u' };
const tried = { turnId: 't', callId: 'pay-1', tool: 'pay', input: { cents: 5 }, idempotencyKey: 'key-pay-1' };

/** A payment waits for approval in a run that a reset has just made. */
function resetWhileWaiting(plan = {}) {
  const chat = memoryConversation();
  chat.send('Pay', { messageId: 't' });
  chat.reply([planned('pay-1', 'pay', { cents: 5 }, { effect: 'write', settleTimeMs: 1000, gate, ...plan })]);
  chat.temporal.runs.get(chat.id).runId = 'after-reset';
  const decide = (verdict) => chat.signal('decision', { approvalId: chat.state().approvals[0].id, verdict, approver });
  const recall = (...forgotten) => chat.end('recall', { value: { runId: 'after-reset', forgotten } });
  return { chat, decide, recall };
}

const REFUSALS = {
  denied: ({ decide }) => decide('deny'),
  expired: ({ chat }) => chat.advance(gate.expiresInMs),
};

test.for(Object.entries(REFUSALS))('a write that ran before a reset is not said to be %s after it', ([, refuse]) => {
  const scene = resetWhileWaiting();
  refuse(scene);
  scene.recall(tried);
  scene.chat.end('reconcile', { value: { status: 'applied', content: 'Paid' } });
  expect(scene.chat.log('call_finished')).toMatchObject([{ outcome: 'ok', content: 'Paid' }]);
});

test.for(Object.entries(REFUSALS))('a write that never ran is still %s after a reset', ([outcome, refuse]) => {
  const scene = resetWhileWaiting();
  refuse(scene);
  scene.recall();
  expect(scene.chat.log('call_finished')).toMatchObject([{ outcome }]);
});

test.for(['write', 'idempotent-write'])('a %s that ran edited before a reset is unknown by that key', (effect) => {
  const { chat, decide, recall } = resetWhileWaiting({ effect });
  const edited = { input: { cents: 7 }, idempotencyKey: 'key-of-the-edit' };
  decide('approve');
  chat.end('pay-1', { value: { kind: 'reset' } });
  recall({ ...tried, ...edited });
  expect(chat.activities().map(({ name }) => name)).toEqual(['steadyhand.model']);
  expect(chat.state().unknownWrites).toMatchObject([{ callId: 'pay-1', cause: 'reset', ...edited }]);
});

test('a write that ran before a reset is not said to be interrupted when the interrupt now comes with the reply', () => {
  const chat = memoryConversation();
  const { temporal } = chat;
  chat.send('Pay', { messageId: 't' });
  temporal.runs.get(chat.id).runId = 'after-reset';
  const request = temporal.pending.find(({ command }) => command.name === 'steadyhand.model');
  temporal.end(request, { value: replyOf([planned('pay-1', 'pay', { cents: 5 }, { effect: 'write' })]) });
  chat.signal('interrupt');
  chat.end('recall', { value: { runId: 'after-reset', forgotten: [tried] } });
  expect(chat.log('call_finished')).toMatchObject([{ outcome: 'unknown' }]);
});

test('a write that ran before a reset is not said to be blocked by what its parent learned later', () => {
  const parent = { id: 'p', rootId: 'p', depth: 0, budget: {}, seed: 's', blockers: [], takenOver: [] };
  const chat = memoryConversation({ input: { agent: 'a', user: approver, question: { content: 'Pay' }, parent } });
  chat.temporal.runs.get(chat.id).runId = 'after-reset';
  chat.signal('inherit', { blockers: [{ tool: 'pay' }] });
  chat.reply([planned('pay-1', 'pay', { cents: 5 }, { effect: 'write' })]);
  chat.end('recall', { value: { runId: 'after-reset', forgotten: [tried] } });
  expect(chat.log('call_finished')).toMatchObject([{ outcome: 'unknown' }]);
});

test('operators hear of a forgotten write that is found before the conversation has a policy', () => {
  const temporal = new MemoryTemporal(loadWorkflow(workflowCode()));
  const end = (name, value) => {
    temporal.runTasks();
    temporal.end(
      temporal.pending.find(({ command }) => command.name === `steadyhand.${name}`),
      { value },
    );
  };
  temporal.start('c', { agent: 'a', user: approver });
  temporal.signal('c', 'message', { content: 'Pay' });
  temporal.signal('c', 'interrupt');
  end('open', { reason: 'unknown_agent', detail: 'No worker has it.' });
  end('runId', 'after-reset');
  end('recall', { runId: 'after-reset', forgotten: [tried] });
  temporal.runTasks();
  expect(temporal.pending.map(({ command }) => command.input)).toContainEqual(
    expect.objectContaining({ type: 'write_unknown' }),
  );
});

test.for([
  ['applied', []],
  ['not_applied', ['again']],
])('a forgotten write that is settled as %s and asked for again in the turn runs %j', ([outcome, running]) => {
  const chat = memoryConversation();
  const again = planned('again', 'pay', { cents: 5 }, { effect: 'write' });
  chat.send('Pay', { messageId: 't' });
  chat.end('model', { value: { kind: 'reset' } });
  chat.end('recall', { value: { runId: 'after-reset', forgotten: [{ ...tried, askedAs: [again.plan.fingerprint] }] } });
  chat.signal('settlement', { writeId: chat.state().unknownWrites[0].id, outcome, operator: 'o' });
  chat.reply([again]);
  expect(chat.running()).toEqual(running);
});
