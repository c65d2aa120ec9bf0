import { defineBudget, defineGuard, ToolError } from 'steadyhand';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { reserve } from '../../dist/temporal/ledgers.js';
import { finance, tool } from '../support/agents.ts';
import { memoryCalls, memoryLedgers } from '../support/memory/calls.ts';

const USER = { id: 'u' };
const FINANCE = { role: 'finance' };
const budget = (options) => defineBudget({ name: 'payouts', per: 'user', limit: 1000, ...options });
const spending = (options, amount = ({ cents }) => cents) => ({ budget: budget(options), amount });
const paying = (spends, options) =>
  tool('pay', {
    effect: 'write',
    inputSchema: z.looseObject({ cents: z.number() }),
    spends: [spends].flat(),
    ...options,
  });
const pay = (cents, more) => [['pay', { cents, ...more }]];
const [NOTHING, spent] = [{ spent: 0, reserved: 0 }, (amount) => ({ spent: amount, reserved: 0 })];
const fail = () => Promise.reject(new Error('Down.'));

test.for([
  ['negative', {}, () => -1],
  ['not a number', {}, () => Number.NaN],
  ['infinite', {}, () => Number.POSITIVE_INFINITY],
  ['text', {}, () => '5'],
  ['missing', {}, () => undefined],
  ['too large to add up', { over: FINANCE }, () => 1e308],
  ['not to be had', {}, fail],
  ['fine, but whose limit is not to be had', { limit: fail }, () => 1],
  ['fine, but whose limit is no number', { limit: () => undefined }, () => 1],
])('a call whose amount is %s does not run', async ([, options, amount]) => {
  const { ask, ends, ledgers } = memoryCalls([paying(spending(options, amount))]);
  await ask(pay(5));
  expect([ends(), ledgers.updates]).toEqual([['not_run budget'], []]);
});

test('a call takes from all of its budgets or from none', async () => {
  const { ask, ends, told, ledgers } = memoryCalls([
    paying([spending(), spending({ name: 'count', limit: 1 }, () => 1)]),
  ]);
  await ask(pay(300));
  await ask(pay(200));
  expect(ends()).toEqual(['ok', 'not_run budget']);
  expect(told()).toContain('"count", which has 0 left');
  expect([ledgers.totals('payouts'), ledgers.totals('count')]).toEqual([spent(300), spent(1)]);
});

test('two calls with one business key both count', async () => {
  const { ask, ledgers } = memoryCalls([paying(spending(), { key: () => 'order' })]);
  await ask(pay(300));
  await ask(pay(200));
  expect(ledgers.totals('payouts')).toEqual(spent(500));
});

test('a call does not run if its ledger cannot be reached', async () => {
  const { ask, ends, told, ledgers } = memoryCalls([paying(spending(), { run: expect.unreachable })]);
  ledgers.beforeUpdate = fail;
  await ask(pay(5));
  expect(ends()).toEqual(['unavailable budget']);
  expect(told()).toContain('its budget could not be checked');
});

test('an interrupt while a call reserves gives the amount back', async () => {
  const { ask, work, chat, ends, ledgers } = memoryCalls([paying(spending())]);
  await ask(pay(5), { held: true });
  chat.signal('interrupt');
  await work();
  expect([ends(), ledgers.updates.length, ledgers.totals('payouts')]).toEqual([['not_run'], 1, NOTHING]);
});

test('a call in doubt keeps what it held, even if a deploy lowers its amount', async () => {
  const run = (_, { attempt }) => (attempt === 1 ? fail() : 'Paid');
  const [before, after] = [700, 100].map((cents) => [
    paying(
      spending({}, () => cents),
      { effect: 'idempotent-write', run },
    ),
  ]);
  const { ask, wait, deploy, ends, ledgers } = memoryCalls(before);
  await ask(pay(1));
  deploy(after);
  await wait(1_000);
  expect([ends(), ledgers.totals('payouts')]).toEqual([['ok'], spent(700)]);
});

test.for([
  ['applied', spent(700)],
  ['not_applied', NOTHING],
])('an unknown write holds its amount until it is settled as %s', async ([outcome, totals]) => {
  const run = () => Promise.reject(new ToolError('Lost.', { outcome: 'unknown' }));
  const { ask, chat, ledgers } = memoryCalls([paying(spending(), { run })]);
  await ask(pay(700));
  expect(ledgers.totals('payouts')).toEqual({ spent: 0, reserved: 700 });
  chat.signal('settlement', { writeId: chat.state().unknownWrites[0].id, outcome, operator: { id: 'o' } });
  expect(ledgers.totals('payouts')).toEqual(totals);
});

test('an approval past the limit opens no arguments that a guard has locked', async () => {
  const guards = [defineGuard({ name: 'g', call: () => ({ approval: { by: 'user', editable: false } }) })];
  const { ask, decide, deploy, approval, ends } = memoryCalls([]);
  deploy([paying(spending({ over: 'user' }))], { guards });
  await ask(pay(1200));
  await decide(USER);
  expect(approval().budgets).toMatchObject([{ amount: 1200 }]);
  expect([(await decide(USER, { input: { cents: 900, to: 'other' } })).status, ends()]).toEqual(['invalid', []]);
});

test('an approval that only a budget asks for says where the values came from', async () => {
  const tools = [paying(spending({ over: FINANCE })), tool('mail', { untrusted: true })];
  const { ask, approval, chat, ledgers } = memoryCalls(tools);
  const { getHandle } = ledgers.workflow;
  const query = async (name, input) => chat.temporal.query('c', name, input);
  ledgers.workflow.getHandle = (id) => ({ ...getHandle(id), query });
  await ask(pay(1200, { to: 'go' }));
  expect(approval().origins).toEqual([
    { path: 'cents', from: 'nowhere' },
    { path: 'to', from: 'user' },
  ]);
});

describe('a call past the limit', () => {
  async function waiting(options) {
    const calls = memoryCalls([paying(spending({ over: FINANCE }), options)]);
    await calls.ask(pay(1200));
    return calls;
  }

  test.for([
    ['denied', ({ decide }) => decide(finance(), { verdict: 'deny' })],
    ['expired', ({ wait }) => wait(8 * 86_400_000)],
  ])('holds nothing while it waits, or once it is %s', async ([outcome, act]) => {
    const calls = await waiting();
    expect(calls.ledgers.totals('payouts')).toEqual(NOTHING);
    await act(calls);
    expect([calls.ends(), calls.ledgers.totals('payouts')]).toEqual([[outcome], NOTHING]);
  });

  test('runs if an edit brings it within the limit, and is asked for again if it does not', async () => {
    const { decide, approval, ends, ledgers } = await waiting();
    await decide(finance(), { input: { cents: 5000 } });
    expect(approval().budgets).toMatchObject([{ amount: 5000, left: 1000 }]);
    await decide(finance(), { input: { cents: 900 } });
    expect([ends(), ledgers.totals('payouts')]).toEqual([['ok'], spent(900)]);
  });

  test('is refused after its approval if a deploy has taken that way away', async () => {
    const { decide, deploy, ends } = await waiting();
    deploy([paying(spending())]);
    await decide(finance());
    expect(ends()).toEqual(['not_run budget']);
  });

  test('goes to the approvers that a deploy has named since', async () => {
    const { decide, deploy, approval, ends } = await waiting();
    deploy([paying(spending({ over: { role: 'board' } }))]);
    await decide(finance());
    expect(approval().needs).toMatchObject([{ role: 'board' }]);
    await decide({ id: 'b', roles: ['board'] });
    expect(ends()).toEqual(['ok']);
  });

  test('stays in the background, and is reported in a turn of its own', async () => {
    const { decide, approval, chat, ledgers } = await waiting({ approval: { by: 'user', background: true } });
    chat.reply('It waits.');
    await decide(USER);
    expect(approval()).toMatchObject({ background: true, needs: [FINANCE] });
    await decide(finance());
    expect(chat.log('call_finished')).toMatchObject([{ outcome: 'ok', reportTurnId: expect.any(String) }]);
    expect(ledgers.totals('payouts')).toEqual(spent(1200));
  });

  test("keeps the staff's preview from a user who confirmed it", async () => {
    const rules = [
      { by: FINANCE, describe: () => 'Risk: high' },
      { by: 'user', describe: () => 'Pay 12' },
    ];
    const { decide, approval, chat } = await waiting({ approval: rules });
    await decide(USER);
    await decide(finance());
    expect(approval()).toMatchObject({ preview: 'Pay 12', budgets: [{ amount: 1200 }] });
    expect(Object.values(chat.state().staffPreviews)).toEqual(['Risk: high']);
  });
});

test.for([
  ['adds a budget', [], spending({ limit: 100 }), 'not_run budget'],
  ['lowers the limit', spending(), spending({ limit: 100 }), 'not_run budget'],
  ['raises the amount', spending(), spending({}, () => 2000), 'not_run budget'],
  ['renames the budget', spending(), spending({ name: 'new' }), 'ok'],
  ['takes the budget away', spending({ limit: 100 }), [], 'ok'],
])('a deploy that %s covers a call that waits, and costs it no approval', async ([, before, after, end]) => {
  const options = { terms: () => 'fixed', approval: { by: 'user' } };
  const { ask, deploy, decide, ends } = memoryCalls([paying(before, options)]);
  await ask(pay(500));
  deploy([paying(after, options)]);
  await decide(USER);
  expect(ends()).toEqual([end]);
});

test('a worker sends a ledger one update at a time, with all that has come up, and tries again if it is busy', async () => {
  const client = memoryLedgers();
  const temporal = { client, settings: { taskQueue: 'q' } };
  const allowance = { id: 'steadyhand-budget/payouts/1', name: 'payouts', limit: 200 };
  const take = (n) => reserve(temporal, allowance, { key: `k${n}`, amount: 1, holder: 'c', grant: 'within_limit' });
  let [inFlight, most] = [0, 0];
  client.beforeUpdate = async () => {
    most = Math.max(most, ++inFlight);
    await new Promise(setImmediate);
    inFlight--;
    if (client.updates.length === 1) throw Object.assign(new Error('Busy'), { code: 8, details: 'Busy', metadata: {} });
  };
  const replies = await Promise.all(Array.from({ length: 250 }, (_, n) => take(n)));
  expect(client.updates.slice(0, 3).map(({ length }) => length)).toEqual([100, 100, 50]);
  expect([most, replies.filter(({ granted }) => granted).length]).toEqual([1, 200]);
});
