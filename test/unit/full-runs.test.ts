import { describe, expect, test } from 'vitest';
import { collect } from '../support/agents.ts';
import { memoryConversation, planned } from '../support/memory/conversation.ts';
import { testRecord } from '../support/record.ts';

const MB = 2 ** 20;
const write = (id, plan) => planned(id, 'pay', { id }, { effect: 'write', ...plan });
const GATE = { gate: { needs: ['user'], expiresInMs: 1e9 } };
const approve = (chat) =>
  chat.signal('decision', { approvalId: chat.state().approvals[0].id, verdict: 'approve', approver: { id: 'u' } });
const runOf = (chat) => chat.temporal.runs.get(chat.id);

/** Sends messages that are refused and count as 56 MB, and gives the most that one run held. */
function flood(chat) {
  let largest = 0;
  for (let n = 0; n < 280; n++) {
    chat.temporal.signal(chat.id, 'message', { messageId: `flood-${n}`, content: 'Large', whenBusy: 'refuse' });
    runOf(chat).info.historySize += 200_000;
    if (n % 10 < 9) continue;
    chat.advance(0);
    largest = Math.max(largest, runOf(chat).info.historySize);
  }
  expect(chat.log('message_refused')).toHaveLength(280);
  return largest;
}

function withWaitingSubAgent(policy) {
  const chat = memoryConversation({ policy });
  chat.send();
  chat.reply([write('task', { subAgent: 'office' })]);
  chat.end('task', { value: { kind: 'delegate', task: 'Pay' } });
  const [child] = chat.subAgents();
  child.reply([write('pay', GATE)]);
  return { chat, child };
}

function withDetachedSubAgent() {
  const { chat, child } = withWaitingSubAgent({ eventsPerRun: 100 });
  const { runId } = runOf(chat);
  while (runOf(chat).runId === runId) chat.signal('refresh');
  return { chat, child };
}

describe('refused messages do not fill a run', () => {
  test('while a sub-agent waits for an approval, which is then given', () => {
    const { chat, child } = withWaitingSubAgent();
    expect(flood(chat)).toBeLessThan(4 * MB);
    approve(child);
    child.succeed('pay');
    child.reply('Paid.');
    expect(chat.log('call_finished')).toMatchObject([{ callId: 'task', outcome: 'ok', content: 'Paid.' }]);
    expect(chat.subAgents()).toHaveLength(1);
  });

  test('while a closed conversation waits for a settlement, after which it ends', () => {
    const chat = memoryConversation();
    chat.send();
    chat.reply([write('pay')]);
    chat.end('pay', { failure: { type: 'OutcomeUnknown' } });
    chat.signal('close');
    expect(flood(chat)).toBeLessThan(20 * MB);
    chat.signal('settlement', { writeId: chat.state().unknownWrites[0].id, outcome: 'applied', operator: 'o' });
    expect(runOf(chat).end).toMatchObject({ kind: 'complete', result: { reason: 'closed' } });
  });

  test('while tools run: a read starts again, and a write is in doubt for as long as it may still run', () => {
    const chat = memoryConversation();
    chat.send();
    chat.reply([planned('look', 'look'), write('pay', { timeoutMs: 600_000, settleTimeMs: 5_000 })]);
    expect(flood(chat)).toBeLessThan(20 * MB);
    expect(chat.running()).toEqual(['look']);
    chat.end('reconcile', { value: { status: 'not_applied' } });
    chat.advance(600_000);
    expect(chat.activities()).toHaveLength(1);
    chat.advance(5_000);
    chat.end('reconcile', { value: { status: 'applied', content: 'Paid' } });
    expect(chat.log('call_finished')).toMatchObject([{ callId: 'pay', outcome: 'ok' }]);
  });
});

describe('a sub-agent whose parent has continued as new', () => {
  test('still gets its tokens and interrupts', () => {
    const { chat, child } = withDetachedSubAgent();
    chat.signal('token', 'v1:new');
    approve(child);
    expect(child.activities()).toMatchObject([{ input: { sealedToken: 'v1:new' } }]);
    chat.signal('interrupt');
    child.succeed('pay');
    expect([child, chat].map((one) => one.log('turn_finished')[0].result.status)).toEqual([
      'interrupted',
      'interrupted',
    ]);
  });

  test('hands its unknown write to the new run', () => {
    const { chat, child } = withDetachedSubAgent();
    approve(child);
    child.end('pay', { failure: { type: 'OutcomeUnknown' } });
    child.reply('Unknown.');
    expect(chat.state().unknownWrites).toMatchObject([{ callId: 'pay' }]);
  });

  test('is missed by its parent if it is terminated', () => {
    const { chat, child } = withDetachedSubAgent();
    chat.temporal.terminate(child.id);
    chat.advance(10_000);
    expect(chat.log('call_finished')).toMatchObject([{ callId: 'task', outcome: 'unknown' }]);
  });

  test('is looked for again soon if it has signalled its end and is still open, however old it is', () => {
    const { chat, child } = withDetachedSubAgent();
    chat.advance(24 * 3_600_000);
    chat.signal('ended', child.id);
    chat.temporal.terminate(child.id);
    chat.advance(10_000);
    expect(chat.log('call_finished')).toMatchObject([{ callId: 'task' }]);
  });

  test('keeps a write that its terminated parent cannot take, and the record lists it', async () => {
    const { chat, child } = withDetachedSubAgent();
    approve(child);
    chat.temporal.terminate(chat.id);
    child.end('pay', { failure: { type: 'OutcomeUnknown' } });
    expect(runOf(child).end?.kind).toBe('cancelled');
    const [{ id }] = child.state().unknownWrites;
    const { read, log } = testRecord();
    const copy = log({ id: child.id, parent: { id: chat.id, rootId: chat.id } });
    await Object.assign(copy, { entries: child.log() }).send();
    expect(await collect(read.unknownWrites())).toMatchObject([{ id }]);
  });

  test('stops if its parent is terminated', () => {
    const { chat, child } = withDetachedSubAgent();
    chat.advance(10_000);
    expect(child.state().approvals).toHaveLength(1);
    chat.temporal.terminate(chat.id);
    chat.advance(20_000);
    expect(child.log('approval_settled')).toMatchObject([{ outcome: 'withdrawn' }]);
    expect(runOf(child).end.kind).toBe('cancelled');
  });
});

test('a sub-agent that is about to start when a flood moves its parent on is not lost', () => {
  const chat = memoryConversation();
  const { temporal } = chat;
  const end = (name, value) => {
    temporal.end(
      temporal.pending.find(({ command }) => command.name === `steadyhand.${name}`),
      { value },
    );
    temporal.runTasks();
  };
  chat.send();
  chat.reply([write('task', { subAgent: 'office' })]);
  end('tool.pay', { kind: 'delegate', task: 'Pay' });
  runOf(chat).info.historySize += 20 * MB;
  temporal.signal(chat.id, 'refresh');
  temporal.runTasks();
  end('runId', runOf(chat).runId);
  chat.advance(0);
  const [child, ...others] = chat.subAgents();
  child.reply('Paid.');
  expect(others).toEqual([]);
  expect(chat.log('call_finished')).toMatchObject([{ callId: 'task', outcome: 'ok', content: 'Paid.' }]);
});
