import { agentTool, askUser, followUp, handOff } from 'steadyhand';
import { expect, test } from 'vitest';
import { inspect } from '../../dist/cli/check/inspect.js';
import { review } from '../../dist/cli/check/review.js';
import { agent } from '../support/agents.ts';

const context = ({ now }) => now.toISOString();
const waking = [askUser(), followUp(), handOff({ to: { role: 'support' } })];

async function found(agents, rest = {}) {
  const findings = review((await inspect(agents, '/project')).agents, new Date('2026-12-01'), { agents, ...rest });
  return findings.filter(({ waived }) => !waived).map(({ code, tool }) => `${code} ${tool}`);
}

test('a follow-up and a hand-off need a notifier, and a follow-up the time', async () => {
  expect(await found([agent(waking)])).toEqual([
    'no-notifier schedule_follow_up',
    'no-clock schedule_follow_up',
    'no-notifier hand_off',
  ]);
  expect(await found([agent(waking, { context })], { notify() {} })).toEqual([]);
  expect(await found([agent(waking, { context, waive: { 'no-notifier': 'Staff watch the inbox.' } })])).toEqual([]);
});

test('an agent that is only a sub-agent has no later turn', async () => {
  const inner = agent(waking, { name: 'inner', context });
  const description = 'Books a room. Use when the user wants one. Returns the booking.';
  const outer = agent([agentTool({ agent: inner, name: 'book_room', description })]);
  expect(await found([outer])).toEqual(['useless-in-sub-agent schedule_follow_up', 'useless-in-sub-agent hand_off']);
  expect(await found([outer, inner], { notify() {} })).toEqual([]);
});

test('a system function must not be the only source of the date', async () => {
  const system = () => `Today is ${new Date().toDateString()}.`;
  expect(await found([agent([], { system })])).toEqual(['date-in-system-prompt null']);
  expect(await found([agent([], { system: ({ id }) => `Date format: ISO. You help ${id}.` })])).toEqual([]);
  expect(await found([agent([], { system, context, model: () => 'claude-sonnet-5-6' })])).toEqual([]);
});
