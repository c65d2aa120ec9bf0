import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { memoryConversation, planned } from '../support/memory/conversation.ts';

const FINANCE = { id: 'e-1', roles: ['finance'] };
const gated = (more) => ({
  effect: 'write',
  gate: { needs: [{ role: 'finance', count: 1 }], expiresInMs: 1e6, ...more },
});
const refund = (id, more) => planned(id, 'refund', { cents: 5 }, gated(more));
const decide = (chat, verdict, more) =>
  chat.signal('decision', { approvalId: chat.state().approvals[0].id, verdict, approver: FINANCE, ...more });

function started(options) {
  const chat = memoryConversation(options);
  chat.send();
  return chat;
}

describe('a call that runs alone', () => {
  const alone = planned('alone', 'close_account', {}, { alone: true });

  test.for(['approve', 'deny'])('waits for an earlier call of its reply that people then %s', (verdict) => {
    const chat = started();
    chat.reply([refund('refund'), alone, planned('after', 'look')]);
    expect(chat.running()).toEqual([]);
    decide(chat, verdict);
    for (const id of verdict === 'approve' ? ['refund', 'alone', 'after'] : ['alone', 'after']) {
      expect(chat.running()).toEqual([id]);
      chat.succeed(id);
    }
  });

  test('holds later calls back while it waits for its own approval', () => {
    const chat = started();
    chat.reply([planned('alone', 'close_account', {}, { ...gated(), alone: true }), planned('after', 'look')]);
    expect(chat.running()).toEqual([]);
    decide(chat, 'approve');
    expect(chat.running()).toEqual(['alone']);
  });

  test('does not wait for a call that has moved to the background', () => {
    const chat = started();
    chat.reply([refund('refund', { background: true }), alone]);
    expect(chat.running()).toEqual(['alone']);
  });
});

describe('a denied call', () => {
  test('is answered with the denial until the user speaks again, across runs too', () => {
    const chat = started({ policy: { eventsPerRun: 10 } });
    chat.reply([refund('first')]);
    decide(chat, 'deny', { reason: 'Too late' });
    chat.reply([refund('again')]);
    expect(chat.log('approval_requested')).toHaveLength(1);
    expect(chat.log('call_finished').at(-1)).toMatchObject({
      callId: 'again',
      outcome: 'denied',
      content: expect.stringContaining('Too late'),
      note: expect.stringContaining('nobody was asked again'),
    });
    chat.reply([planned('other', 'refund', { cents: 4 }, gated())]);
    expect(chat.state().approvals).toMatchObject([{ callId: 'other' }]);

    chat.send('Please ask once more', { whenBusy: 'interrupt' });
    chat.reply([refund('later')]);
    expect(chat.state().approvals).toMatchObject([{ callId: 'later' }]);
  });

  test('stands in the turn that reports it from the background', () => {
    const chat = started();
    chat.reply([refund('first', { background: true })]);
    chat.reply('It waits.');
    decide(chat, 'deny');
    chat.reply([refund('again', { background: true })]);
    expect(chat.state().approvals).toEqual([]);
  });

  test('stands for the parent and for the next sub-agent when a sub-agent asked', () => {
    const chat = started();
    const askSubAgent = (id) => {
      chat.reply([planned(id, 'office', { task: id }, { effect: 'write', subAgent: 'office' })]);
      chat.end(id, { value: { kind: 'delegate', task: id } });
      const child = chat.subAgents().at(-1);
      child.reply([refund(`${id}-refund`)]);
      return child;
    };
    const first = askSubAgent('one');
    decide(first, 'deny');
    first.reply('Denied.');
    const second = askSubAgent('two');
    expect(second.log('call_finished')).toMatchObject([{ outcome: 'denied' }]);
    second.reply('Denied.');
    chat.reply([refund('own')]);
    expect(chat.log('call_finished').at(-1)).toMatchObject({ callId: 'own', outcome: 'denied' });
  });
});

test('the guards against repeats decide the same in whatever order the calls of each reply finish', () => {
  const aCall = fc.record({
    tool: fc.constantFrom('look', 'peek', 'pay', 'mail', 'book'),
    result: fc.constantFrom('a', 'a', 'b'),
  });
  const aReply = fc.array(aCall, { minLength: 1, maxLength: 4 });
  const play = (replies, choose, patched) => {
    const chat = started({ policy: { repeats: 2, concurrency: 2 }, patched });
    for (const [round, calls] of replies.entries()) {
      const effect = (tool) => (['look', 'peek'].includes(tool) ? 'read' : 'write');
      chat.reply(calls.map(({ tool }, n) => planned(`${round}.${n}`, tool, {}, { effect: effect(tool) })));
      for (let id = choose(chat.running()); id; id = choose(chat.running())) chat.succeed(id, calls[id.at(-1)].result);
    }
    return Object.fromEntries(
      chat.log('call_finished').map(({ callId, outcome, note }) => [callId, { outcome, note }]),
    );
  };
  const sameEitherWay = (patched) =>
    fc.property(fc.array(aReply, { minLength: 3, maxLength: 6 }), (replies) => {
      expect(play(replies, (ids) => ids.at(-1), patched)).toEqual(play(replies, (ids) => ids[0], patched));
    });
  const options = { seed: 1, numRuns: 150 };
  fc.assert(
    sameEitherWay(() => true),
    options,
  );
  // Release 1's rule, which replays still follow, does depend on the order.
  expect(
    fc.check(
      sameEitherWay(() => false),
      { ...options, endOnFailure: true },
    ).failed,
  ).toBe(true);
});

test('two reads that differ only in the order of their keys count as one, whichever finishes first', () => {
  const notes = (order) => {
    const chat = started({ policy: { repeats: 2 } });
    const look = (id, input) => planned(id, 'look', input, { fingerprint: 'same' });
    chat.reply([look('x', { a: 1, b: 2 }), look('y', { b: 2, a: 1 })]);
    for (const id of order) chat.succeed(id, id);
    chat.reply([look('z', { a: 1, b: 2 })]);
    chat.succeed('z', 'x');
    return chat.log('call_finished').at(-1).note;
  };
  expect(notes(['x', 'y'])).toBe(notes(['y', 'x']));
});
