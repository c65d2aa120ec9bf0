import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { agentTool, defineBudget, defineGuard } from 'steadyhand';
import {
  assertApproval,
  assertCalled,
  call,
  recordConversation,
  replayConversation,
  testAgent,
} from 'steadyhand/testing';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { agent, finance, tool } from '../support/agents.ts';

const USER = { id: 'test-user' };
const shop = { cents: 0 };
const terms = vi.fn(() => ({ cents: shop.cents }));
// Running this on its own output would show.
const mark = ({ text }) =>
  /Stop|Rude/.test(text)
    ? { block: 'Not that.' }
    : /card/.test(text)
      ? { replace: `<${text.replace('4242-4242', '****')}>` }
      : undefined;
const cards = defineGuard({ name: 'cards', message: mark, result: mark, answer: mark });

function shopAgent({ limit = 1000, threshold = 100, guards = [cards] } = {}) {
  const spends = (options) => [
    {
      budget: defineBudget({ per: 'user', limit, window: '24h', ...options }),
      amount: (input, context) => input.cents ?? context.terms.cents,
    },
  ];
  const approval = { by: 'user', when: (_, context) => context.terms.cents > threshold };
  const reader = agent([tool('read_mail', { untrusted: true })], { name: 'reader' });
  const tools = [
    tool('pay', { effect: 'write', spends: spends({ name: 'payouts' }) }),
    tool('refund', {
      effect: 'write',
      terms,
      approval,
      spends: spends({ name: 'refunds', over: { role: 'finance' } }),
    }),
    tool('look', { run: () => 'The card 4242-4242' }),
    tool('note', { effect: 'write' }),
    agentTool({ agent: reader, description: 'Reads mail.' }),
  ];
  return agent(tools, { guards });
}

const folder = await mkdtemp(join(tmpdir(), 'steadyhand-policy-replay-'));
const [masked, clear] = ['masked.json', 'clear.json'].map((name) => join(folder, name));
let env, chat;
afterAll(async () => {
  await env.close();
  await rm(folder, { recursive: true });
});

async function turn(message, steps, ...decisions) {
  env.claude.add(...steps);
  const sent = await chat.send(message);
  for (const decide of decisions) {
    const [{ id }] = await env.waitForApprovals(chat);
    await env.client.approvals.decide(id, { verdict: 'approve', approver: USER, ...decide() });
  }
  return sent.result();
}

beforeAll(async () => {
  env = await testAgent(shopAgent());
  env.claude.add(call('pay', { cents: 700 }), 'Paid elsewhere');
  await env.ask('Pay');
  chat = await env.start();
  await turn('Pay', [call('pay', { cents: 200 }), call('pay', { cents: 201 }), 'Paid once']);
  shop.cents = 50;
  await turn('Refund a little', [call('refund', { order: 1 }), 'Refunded']);
  shop.cents = 400;
  const changePrice = () => void Object.assign(shop, { cents: 4000 });
  await turn(
    'Refund',
    [call('refund', { order: 2 }), 'Refunded'],
    changePrice,
    () => ({}),
    () => ({ approver: finance() }),
  );
  await turn('My card 4242-4242', [['Your card 4242-4242?', call('look')], 'That card is fine']);
  await turn('Stop 4242-4242', []);
  await turn('Joke', ['Rude']);
  const pause = await env.client.pauses.add({ tool: 'note', operator: { id: 'ops' } });
  await turn('Note', [call('note'), 'Paused']);
  await env.client.pauses.lift(pause.id, { operator: { id: 'ops' } });
  await turn(
    'Mail',
    [call('reader', { task: 'Read' }), call('read_mail'), 'It says so', call('note'), 'Noted'],
    () => ({}),
  );
  await recordConversation(chat, masked);
  await recordConversation(chat, clear, { maskSecrets: false });
  terms.mockClear();
});

test('assertions ask for a refusal by its rule, and for an approval by its terms', async () => {
  await assertCalled(chat, 'pay', { rule: 'budget', input: { cents: 201 }, times: 1 });
  await assertCalled(chat, 'look', { rule: { kind: 'guard', name: 'cards' }, outcome: 'ok' });
  await assertApproval(chat, 'refund', { terms: { cents: 400 }, outcome: 'replaced', rule: 'terms' });
  await expect(assertCalled(chat, 'pay', { rule: { kind: 'budget', name: 'other' } })).rejects.toThrow(
    /to end by the rule budget "other", and found 0.*not_run by the rule budget "payouts"/s,
  );
  await expect(assertApproval(chat, 'refund', { terms: { cents: 4000 }, rule: 'terms' })).rejects.toThrow(
    'on the terms',
  );
});

test('a recording keeps only what the guards left of a message, unless it is told to keep secrets', async () => {
  expect(await readFile(masked, 'utf8')).not.toContain('4242-4242');
  expect(await readFile(clear, 'utf8')).toContain('Stop 4242-4242');
});

test.concurrent.each([
  ['masked', masked],
  ['clear', clear],
])('a %s recording replays without the real terms, the spent budget or the pause', async (_, file) => {
  await replayConversation(shopAgent(), file);
  expect(terms).not.toHaveBeenCalled();
});

test.concurrent.each([
  ['a lower limit', { limit: 100 }, /ends as ok.*not_run by the rule .*payouts/s],
  ['a lower threshold', { threshold: 10 }, /ends as ok.*waits for approval/s],
  ['a guard that is gone', { guards: [] }, /the message is replaced/],
  [
    'a new guard',
    { guards: [defineGuard({ name: 'loud', message: () => ({ replace: 'PAY' }) })] },
    /replaced with "PAY"/,
  ],
])('%s is a difference', async (_, change, difference) => {
  await expect(replayConversation(shopAgent(change), masked)).rejects.toThrow(difference);
});

test.concurrent('another test environment has a budget of its own', async () => {
  await using other = await testAgent(shopAgent());
  expect(await env.client.budgets.get('payouts', { user: USER })).toMatchObject({ spent: 900 });
  expect(await other.client.budgets.get('payouts', { user: USER })).toMatchObject({ spent: 0 });
});
