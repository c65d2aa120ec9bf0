import { expect, test } from 'vitest';
import { planCall } from '../../dist/activities/tools/plan-call.js';
import { agent, tool } from '../support/agents.ts';
import { memoryConversation, planned } from '../support/memory/conversation.ts';

const status = (id, job = 1, times = 6) => planned(id, 'status', { job }, { poll: { everyMs: 10_000, times } });

function started() {
  const chat = memoryConversation();
  chat.send();
  return chat;
}

test('a read declares its polling, and its plan carries that', async () => {
  const planning = { agent: agent([tool('status', { poll: { every: '10s' } })]), user: { id: 'u' }, seed: 's' };
  expect((await planCall({ id: 'c', tool: 'status', input: {} }, planning)).poll).toEqual({
    everyMs: 10_000,
    times: 10,
  });
  expect(() => tool('pay', { effect: 'write', poll: { every: '1s' } })).toThrow(/is a write, but has poll/);
  expect(() => tool('status', { poll: true })).toThrow(/needs an object for poll/);
  expect(() => tool('status', { poll: { times: 3 } })).toThrow(/invalid poll.every/);
});

test('polls are spaced out, and the same result again is no loop', () => {
  const chat = started();
  for (let n = 0; n < 6; n++) {
    chat.reply([status(`c${n}`)]);
    if (n > 0) {
      chat.advance(9_000);
      expect(chat.running()).toEqual([]);
      chat.advance(1_000);
    }
    chat.succeed(`c${n}`, 'pending');
  }
  chat.reply('Still pending.');
  expect(chat.log('call_finished').map(({ outcome, note }) => [outcome, note])).toEqual(
    Array(6).fill(['ok', undefined]),
  );
  expect(chat.log('turn_finished')).toMatchObject([{ result: { status: 'answered' } }]);
});

test('polls of one reply take turns, and those with other arguments do not wait', () => {
  const chat = started();
  chat.reply([status('a'), status('b'), status('other', 2)]);
  expect(chat.running()).toEqual(['a', 'other']);
  chat.succeed('a');
  expect(chat.running()).toEqual(['other']);
  chat.advance(10_000);
  expect(chat.running()).toEqual(['other', 'b']);
});

test('past its limit a poll is not run, a model that goes on is stopped, and the next turn starts afresh', () => {
  const chat = started();
  chat.reply([status('c0', 1, 1)]);
  chat.succeed('c0', 'pending');
  for (let n = 1; n <= 4; n++) chat.reply([status(`c${n}`, 1, 1)]);
  chat.reply('It is taking long.');
  expect(chat.log('call_finished')[1]).toMatchObject({
    outcome: 'not_run',
    content: expect.stringContaining('polled 1'),
  });
  expect(chat.log('turn_finished')).toMatchObject([{ result: { status: 'limit_reached', reason: 'repeats' } }]);
  chat.send('And now?');
  chat.reply([status('later', 1, 1)]);
  expect(chat.running()).toEqual(['later']);
});

test('an interrupt ends the wait at once', () => {
  const chat = started();
  chat.reply([status('a')]);
  chat.succeed('a');
  chat.reply([status('b'), status('c')]);
  chat.signal('interrupt');
  expect(chat.log('call_finished').map(({ outcome }) => outcome)).toEqual(['ok', 'not_run', 'not_run']);
  expect(chat.log('turn_finished')).toMatchObject([{ result: { status: 'interrupted' } }]);
});
