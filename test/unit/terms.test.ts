import { setTimeout as sleep } from 'node:timers/promises';
import { defineBudget, ToolError } from 'steadyhand';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { finance, tool } from '../support/agents.ts';
import { memoryCalls } from '../support/memory/calls.ts';

const USER = { id: 'u' };
const FINANCE = { role: 'finance' };
const fail = () => Promise.reject(new Error('Down.'));

describe('terms', () => {
  async function refunding(options, { held } = {}) {
    const shop = { look: ({ order }) => ({ cents: order === 'B' ? 900 : 40 }), refunded: [] };
    const define = (more) => [
      tool('refund', {
        effect: 'write',
        inputSchema: z.object({ order: z.string(), note: z.string().optional() }),
        terms: (input) => shop.look(input),
        approval: { by: 'user' },
        run: (_, { terms }) => shop.refunded.push(terms.cents),
        ...options,
        ...more,
      }),
    ];
    const calls = memoryCalls(define());
    await calls.ask([['refund', { order: 'A' }]], { held });
    return { ...calls, shop, define };
  }

  test.for([
    ['fail', fail, 'unavailable terms'],
    ['say no', () => Promise.reject(new ToolError('No such order.')), 'error terms'],
    ['are too large', () => 'x'.repeat(20_000), 'rejected terms'],
  ])('that %s are put to nobody', async ([, terms, end]) => {
    const { ends, chat } = await refunding({ terms });
    expect([ends(), chat.log('approval_requested')]).toEqual([[end], []]);
  });

  test('that change bring in the rules and the amount of the new ones', async () => {
    const budget = defineBudget({ name: 'refunds', per: 'user', limit: 1000 });
    const { shop, decide, approval, ledgers } = await refunding({
      approval: [{ by: 'user' }, { by: FINANCE, when: (_, { terms }) => terms.cents > 100 }],
      spends: [{ budget, amount: (_, { terms }) => terms.cents }],
    });
    const first = approval();
    shop.look = () => ({ cents: 400 });
    await decide(USER);
    expect(approval()).toMatchObject({
      terms: { cents: 400 },
      needs: ['user', FINANCE],
      votes: [],
      replaces: first.id,
    });
    await decide(USER);
    await decide(finance());
    expect([shop.refunded, ledgers.totals('refunds')]).toEqual([[400], { spent: 400, reserved: 0 }]);
  });

  test('are the same in any order of keys', async () => {
    const found = [
      { cents: 40, to: 'card' },
      { to: 'card', cents: 40 },
    ];
    const { decide, ends } = await refunding({ terms: () => found.shift() });
    await decide(USER);
    expect(ends()).toEqual(['ok']);
  });

  test('that never hold still end the call, and say why', async () => {
    let cents = 0;
    const { ends, told, shop } = await refunding({ terms: () => ({ cents: cents++ }), approval: undefined });
    expect([ends(), shop.refunded]).toEqual([['rejected terms'], []]);
    expect(told()).toContain('the facts that it rests on kept changing');
  });

  test.for([
    ['fails', fail],
    ['hangs', () => new Promise(() => {})],
  ])('whose second lookup %s leave no doubt, and are looked up for the next attempt', async ([, broken]) => {
    const { shop, decide, wait, chat, ends } = await refunding({ timeout: 900 });
    const { look } = shop;
    shop.look = broken;
    await decide(USER);
    expect([chat.log('attempt_failed')[0].cause, shop.refunded]).toEqual(['not_applied', []]);
    shop.look = look;
    await wait(1_000);
    expect([ends(), shop.refunded]).toEqual([['ok'], [40]]);
  });

  test('and slow checks do not let a write begin after its attempt has timed out', async () => {
    let isSlow = false;
    const when = async () => (isSlow && (await sleep(350))) || true;
    const { shop, decide, chat } = await refunding({ timeout: 300, approval: { by: 'user', when } });
    isSlow = true;
    await decide(USER);
    expect([chat.log('attempt_failed')[0].cause, shop.refunded]).toEqual(['not_applied', []]);
  });

  test('stay as approved while an attempt that may have changed them is in doubt, also across a deploy', async () => {
    const given = [];
    const run = (_, { terms, attempt }) => given.push(terms.cents) && (attempt === 1 ? fail() : 'Done');
    const { shop, decide, wait, deploy, define, ends } = await refunding({ effect: 'idempotent-write', run });
    await decide(USER);
    shop.look = () => ({ cents: 0 });
    deploy(define({ spends: [{ budget: defineBudget({ name: 'b', per: 'user', limit: 50 }), amount: () => 1 }] }));
    await wait(1_000);
    expect([ends(), given]).toEqual([['ok'], [40, 40]]);
  });

  test('that a deploy adds are put to people before an approved call runs', async () => {
    const { shop, decide, deploy, define, approval } = await refunding({ terms: undefined });
    deploy(define({ terms: () => ({ cents: 70 }) }));
    await decide(USER);
    expect([approval().terms, shop.refunded]).toEqual([{ cents: 70 }, []]);
  });

  test('of an edit are shown before they count, unless they are the same', async () => {
    const { shop, decide, approval } = await refunding();
    expect(await decide(USER, { input: { order: 'B' } })).toMatchObject({ outcome: 'replaced' });
    expect([approval().terms, shop.refunded]).toEqual([{ cents: 900 }, []]);
    expect(await decide(USER, { input: { order: 'B', note: 'Late' } })).toMatchObject({ outcome: 'approved' });
    expect(shop.refunded).toEqual([900]);
  });

  test("are only ever looked up on the tool's own task queue", async () => {
    const spends = [{ budget: defineBudget({ name: 'b', per: 'user', limit: 50 }), amount: () => 1 }];
    const { decide, chat } = await refunding({ taskQueue: 'shop', spends });
    await decide(USER, { input: { order: 'A', note: 'Late' } });
    const steps = chat.temporal.commands.filter(({ kind, name }) => kind === 'activity' && name !== 'steadyhand.model');
    expect(steps.map(({ name, options }) => [name, options.taskQueue])).toEqual([
      ['steadyhand.terms', 'shop'],
      ['steadyhand.plan', 'shop'],
      ['steadyhand.reserve', undefined],
      ['steadyhand.tool.refund', 'shop'],
    ]);
  });
});

describe('editable', () => {
  const schema = z.object({
    cents: z.int(),
    memo: z.string().optional(),
    lines: z.array(z.object({ sku: z.string(), count: z.int() })),
  });
  const asked = { cents: 5, lines: [{ sku: 'a', count: 1 }] };
  const paying = (approval, inputSchema = schema) => [tool('pay', { effect: 'write', inputSchema, approval })];

  async function waiting(...definition) {
    const calls = memoryCalls(paying(...definition));
    await calls.ask([['pay', asked]]);
    const edit = async (approver, change) => (await calls.decide(approver, { input: { ...asked, ...change } })).status;
    return { ...calls, edit };
  }

  test.for([
    [false, {}, 'recorded'],
    [false, { cents: 50 }, 'invalid'],
    [[], { memo: 'x' }, 'invalid'],
    [['memo'], { memo: 'x' }, 'recorded'],
    [['memo'], { memo: 'x', cents: 50 }, 'invalid'],
    [['lines[].count'], { lines: [{ sku: 'a', count: 2 }] }, 'recorded'],
    [['lines[].count'], { lines: [{ sku: 'b', count: 1 }] }, 'invalid'],
    [['lines[].count'], { lines: [...asked.lines, ...asked.lines] }, 'invalid'],
    [['lines'], { lines: [] }, 'recorded'],
  ])('%j: the edit %j is %s', async ([editable, change, status]) => {
    const { edit, ends } = await waiting({ by: 'user', editable });
    expect([await edit(USER, change), ends()]).toEqual([status, status === 'recorded' ? ['ok'] : []]);
  });

  test('binds each approver by the rules that they can meet, and by all of those', async () => {
    const { edit, approval } = await waiting([
      { by: 'user', editable: false },
      { by: FINANCE, editable: ['cents', 'memo'] },
      { by: { role: 'legal' }, editable: ['memo'] },
    ]);
    expect(await edit(USER, { memo: 'x' })).toBe('invalid');
    expect(await edit({ id: 'both', roles: ['finance', 'legal'] }, { cents: 4 })).toBe('invalid');
    expect(await edit(finance(), { cents: 4 })).toBe('recorded');
    expect(approval()).toMatchObject({ input: { cents: 4 }, votes: [] });
  });

  test('names arguments as given, whatever a transform derives from them', async () => {
    const withFee = schema.transform((given) => ({ ...given, fee: given.cents * 2 }));
    const { edit } = await waiting({ by: 'user', editable: ['cents'] }, withFee);
    expect([await edit(USER, { memo: 'x' }), await edit(USER, { cents: 4 })]).toEqual(['invalid', 'recorded']);
  });

  test('that a deploy tightens covers an approval that already waits', async () => {
    const { edit, deploy } = await waiting({ by: 'user' });
    deploy(paying({ by: 'user', editable: false }));
    expect(await edit(USER, { cents: 50 })).toBe('invalid');
  });
});
