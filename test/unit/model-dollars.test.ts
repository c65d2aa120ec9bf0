import { expect, test } from 'vitest';
import { memoryLedgers } from '../support/memory/calls.ts';
import { memoryConversation, USAGE } from '../support/memory/conversation.ts';
import { modelRounds } from '../support/model-rounds.ts';

const limitOf = (name, limit) => ({ id: `steadyhand-budget/${name}/1`, name, limit });

async function metered(script) {
  const [rounds, ledgers] = [await modelRounds(script), memoryLedgers()];
  const { getHandle } = rounds.temporal.workflow;
  Object.assign(rounds.temporal.workflow, ledgers.workflow, {
    getHandle: (id) => ({ ...getHandle(id), ...ledgers.workflow.getHandle(id) }),
  });
  return { rounds, ledgers };
}

test('the last request may pass a dollar limit, and then neither a reply nor a summary is bought', async () => {
  const { rounds, ledgers } = await metered(['One']);
  const dollarLimits = [limitOf('a.user-dollars', 5), limitOf('a.tenant-dollars', 1e-9)];
  const { usage } = await rounds.say('Hello', { dollarLimits });
  const usedUp = { kind: 'no_dollars_left', name: 'a.tenant-dollars' };
  expect(await rounds.say('More', { dollarLimits })).toMatchObject(usedUp);
  expect(await rounds.compact({ dollarLimits })).toMatchObject(usedUp);
  expect(rounds.requests).toHaveLength(1);
  for (const { name } of dollarLimits) {
    expect(ledgers.totals(name)).toEqual({ spent: expect.closeTo(usage.dollars, 12), reserved: 0 });
  }
});

test('nothing is bought while a dollar limit cannot be reached', async () => {
  const { rounds, ledgers } = await metered([]);
  ledgers.beforeUpdate = () => Promise.reject(new Error('Down.'));
  const asking = rounds.say('Hello', { dollarLimits: [limitOf('a.user-dollars', 5)] });
  await expect(asking).rejects.toMatchObject({ type: 'budget_unavailable' });
  expect(rounds.requests).toEqual([]);
});

test('a summary that finds no dollars left ends the turn at that limit', () => {
  const chat = memoryConversation();
  chat.send();
  chat.end('model', { value: { kind: 'context_full', certain: true, usage: USAGE, hash: 'h' } });
  chat.end('compact', { value: { kind: 'no_dollars_left', name: 'a.user-dollars', usage: USAGE } });
  expect(chat.log('turn_finished')[0].result).toMatchObject({ status: 'limit_reached', reason: 'user_dollars' });
});
