import { expect, onTestFinished, test, vi } from 'vitest';
import { withDeadline } from '../../dist/activities/conversation/record-deadline.js';
import { beginDeliveries, isDeliveryDue, nextDelivery, takeDelivery } from '../../dist/workflows/rules/delivery.js';
import { record } from '../../dist/workflows/rules/log.js';
import { beginRun, takeSegments } from '../../dist/workflows/rules/runs.js';
import { initialState } from '../../dist/workflows/rules/state.js';

function inTurn() {
  const state = {
    ...initialState({ agent: 'shop', user: { id: 'ann', roles: ['Private'] } }, 'c', 'run-1', 0),
    turn: {},
  };
  const moment = { state, now: 0, patched: () => true };
  beginDeliveries(moment);
  const add = (type, fields = {}) => record(moment, { type, ...fields });
  return { state, moment, add, next: (bytes = 1000) => nextDelivery(moment, 'key', bytes) };
}

test('a turn holds its entries back until people need one, they are many, or they are old', () => {
  const cases = [
    ({ add }) => add('approval_requested'),
    ({ add }) => Array.from({ length: 199 }, () => add('call_requested')),
    ({ add, moment }) => Object.assign(moment, { now: 60_000 }) && add('reply'),
    ({ state }) => Object.assign(state, { turn: undefined }),
  ];
  for (const happen of cases) {
    const turn = inTurn();
    turn.add('turn_started');
    expect(isDeliveryDue(turn.state)).toBe(false);
    happen(turn);
    expect(isDeliveryDue(turn.state)).toBe(true);
  }
});

test('a delivery repeats one entry, holds no words, and leaves large or sealed entries to a query', () => {
  const { state, add, next } = inTurn();
  for (const content of ['Private', 'Private']) add('message_accepted', { content });
  takeDelivery(state, next());
  add('reply', { content: 'Private' });
  expect(next()).toMatchObject({ length: 3, entries: [{ seq: 1 }, { seq: 2 }] });
  expect(JSON.stringify(next())).not.toContain('Private');
  expect(next(10).entries).toBeUndefined();
  takeSegments(state, [], 3);
  expect([isDeliveryDue(state), next().entries]).toEqual([true, undefined]);
});

test('continuing as new is not taken for a reset, and does not hide one', () => {
  const { moment, next } = inTurn();
  beginRun(moment, { id: 'run-2', previous: 'run-1' });
  expect(next().knownRun).toBe('run-2');
  beginRun(moment, { id: 'run-3', previous: 'made-by-a-reset' });
  expect(next().knownRun).toBe('run-2');
});

test('a database that hangs is asked once in a while, and everyone else fails at once', async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const answers = [];
  const writer = withDeadline({ head: () => new Promise((answer) => answers.push(answer)) }, 1000);
  const ask = () => writer.head('').catch(({ code }) => code);
  const first = ask();
  await vi.advanceTimersByTimeAsync(1000);
  expect([await first, await ask(), answers.length]).toEqual(['no_record', 'no_record', 1]);
  await vi.advanceTimersByTimeAsync(5000);
  const probe = ask();
  expect([await ask(), answers.length]).toEqual(['no_record', 2]);
  answers[1]('back');
  expect(await probe).toBe('back');
  void [ask(), ask()];
  expect(answers).toHaveLength(4);
});
