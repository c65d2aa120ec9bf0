import { readFileSync } from 'node:fs';
import { agentTool, defineAgent, defineTool } from 'steadyhand';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { CODES } from '../../dist/cli/check/finding.js';
import { inspect } from '../../dist/cli/check/inspect.js';
import { review } from '../../dist/cli/check/review.js';

const text = z.string().describe('As the user gave it.');
const described = (schema) => schema.describe('A value.');
const write = { effect: 'write', approval: { by: 'user' } };
const tool = (name, shape = {}, options = {}) =>
  defineTool({
    name,
    description: `Does ${name}. Use when the user asks. Returns the record.`,
    inputSchema: z.object(shape),
    effect: 'read',
    run: () => '',
    ...options,
  });
const agent = (tools, options = {}) => defineAgent({ name: 'support', model: 'claude-sonnet-5-6', tools, ...options });

async function findingsOf(agents, today = '2026-12-01') {
  const inspected = await inspect([agents].flat(), '/project');
  return [...inspected.findings, ...review(inspected.agents, new Date(today))].filter(({ waived }) => !waived);
}
const findings = (...tools) => findingsOf(agent(tools));
const codes = async (...tools) => (await findings(...tools)).map(({ code }) => code);

describe('identity-argument', () => {
  test.each(
    `customerId customer_id CustomerID CUSTOMER_ID customerid customerIDs cust_no userEmail user_e_mail username
     account-number accountNo bankaccountnumber acctId uid UID user_uuid onBehalfOf on_behalf_of_id actAs tenantId
     patient_id memberNumber targetUserId userId2 id_customer customerExternalId customer user email ssn customerName
     fromAccountId from_account ownerId org_id cardholderId`.split(/\s+/),
  )('%s is an error', async (name) => {
    expect(await findings(tool('get_orders', { [name]: text }))).toMatchObject([
      { code: 'identity-argument', severity: 'error', tool: 'get_orders', reason: expect.stringContaining(name) },
    ]);
  });

  test.each(
    `orderId accountType userAgent userMessage clientRequestId discountCode factorId placeholderName uuid fluid
     payeeId toAccountId recipientEmail beneficiary_iban customerNote`.split(/\s+/),
  )('%s is not', async (name) => {
    expect(await codes(tool('get_orders', { [name]: text }))).toEqual([]);
  });

  test('it is found in objects, lists, unions, records and recursive references', async () => {
    const node = z.object({
      tenantId: text,
      get children() {
        return z.array(node);
      },
    });
    const [{ reason }] = await findings(
      tool('get_orders', {
        customer: z.object({ id: text }),
        lines: z.array(z.object({ user_id: text.nullable() })),
        by: z.union([z.object({ sku: text }), z.object({ accountNumber: text })]),
        groups: z.record(z.string(), z.object({ uid: text })),
        tree: node,
      }),
    );
    expect(reason).toContain('"customer.id", "lines[].user_id", "by.accountNumber", "groups.*.uid", "tree.tenantId".');
  });

  test('references that double at every level are still reviewed', async () => {
    const level = (n) => ({ properties: { left: { $ref: `#/$defs/${n + 1}` }, right: { $ref: `#/$defs/${n + 1}` } } });
    const $defs = { ...Array.from({ length: 40 }, (_, n) => level(n)), 40: { properties: { userId: {} } } };
    const inputSchema = { type: 'object', properties: { root: { $ref: '#/$defs/0' } }, $defs };
    expect(await codes(tool('get_tree', {}, { inputSchema }))).toContain('identity-argument');
  });

  test("a bare id takes its meaning from the tool's name or its description", async () => {
    expect(await codes(tool('get_customer_by_id', { id: text }))).toEqual(['identity-argument']);
    expect(await codes(tool('get_orders', { id: text.describe("The customer's id.") }))).toEqual(['identity-argument']);
    expect(await codes(tool('get_customer_order', { id: text }))).toEqual([]);
  });

  test('a new address, a count and a fixed choice name nobody', async () => {
    const shape = {
      email: text,
      newUsername: text,
      guests: described(z.int()),
      account: z.enum(['checking', 'savings']),
    };
    expect(await codes(tool('update_contact', shape, write))).toEqual([]);
  });

  test('a source clears an id, unless the model can steer that source', async () => {
    const from = (source) => tool('get_balance', { accountId: text }, { sources: { accountId: [source] } });
    expect(await codes(from('list_accounts'), tool('list_accounts'))).toEqual([]);
    expect(await codes(from('match_accounts'), tool('match_accounts', { query: text }))).toEqual(['identity-argument']);
  });

  test("a counterparty on a write needs a source, and is no one's identity", async () => {
    expect(await codes(tool('send_money', { toAccountId: text }, write))).toEqual(['unsourced-id']);
  });
});

describe('unguarded-write', () => {
  test('it is an error for a write, a warning for an idempotent one, and cleared by an approval with when', async () => {
    const code = 'unguarded-write';
    expect(await findings(tool('pay_bill', {}, { effect: 'write' }))).toMatchObject([{ code, severity: 'error' }]);
    expect(await findings(tool('pay_bill', {}, { effect: 'idempotent-write' }))).toMatchObject([
      { code, severity: 'warning' },
    ]);
    expect(await codes(tool('pay_bill', {}, { ...write, approval: { by: 'user', when: () => false } }))).toEqual([]);
  });

  test.each(['delete_order', 'cancelOrder', 'order-refund', 'crm__delete_log', 'get_and_reset_pin'])(
    'the read %s is an error',
    async (name) => expect(await findings(tool(name))).toMatchObject([{ code: 'unguarded-write', severity: 'error' }]),
  );

  test.each(['get_refund', 'refund_policy', 'preview_transfer', 'transfer_status', 'get_deleted_orders'])(
    'the read %s is not',
    async (name) => expect(await codes(tool(name))).toEqual([]),
  );

  test('a read whose description deletes is an error', async () => {
    const description = 'Deletes the old orders. Use when asked. Returns a count.';
    expect(await codes(tool('tidy_orders', {}, { description }))).toEqual(['unguarded-write']);
  });

  test("a sub-agent's own writes are judged, not the tool that calls it", async () => {
    const billing = (options) =>
      agentTool({
        agent: agent([tool('pay_bill', {}, options)], { name: 'billing' }),
        description: 'Use for bills. Returns what was done.',
      });
    expect(await findings(billing(write))).toEqual([]);
    expect(await findings(billing({ effect: 'write' }))).toMatchObject([{ code: 'unguarded-write', tool: 'pay_bill' }]);
  });
});

describe('warnings', () => {
  const saying = (description, name = 'get_order') => tool(name, {}, { description });
  const also = (sentence) => saying(`Use when asked. Returns the order. ${sentence}`);
  const taking = (shape) => tool('get_order', shape);
  const optional = (length) => Object.fromEntries(Array.from({ length }, (_, n) => [`note${n}`, text.optional()]));
  const many = (length, options) => Array.from({ length }, (_, n) => tool(`get_form_${100 + n}`, {}, options));
  const flights = (more) => `Find flights between two cities. Use when asked. Returns flights. ${more}`;
  const pay = (sources) => [
    tool('pay_bill', { payments: z.array(z.object({ cardId: text })) }, { ...write, sources }),
    tool('list_cards'),
  ];

  test.each([
    ['incomplete-description', saying('Returns the order.'), saying('Use this to see an order. Returns it.')],
    ['incomplete-description', saying('Use when asked about a return.'), saying('Call it first. Gives the total.')],
    ['incomplete-description', saying('Do not use for carts. Returns it.'), also('Do not use for carts.')],
    ['overlapping-tools', [tool('get_order'), tool('fetch_orders')], [tool('get_order'), tool('list_order_notes')]],
    [
      'overlapping-tools',
      [saying(flights(''), 'direct_flights'), saying(flights(''), 'onestop_flights')],
      [saying(flights('Else try onestop_flights.'), 'direct_flights'), saying(flights(''), 'onestop_flights')],
    ],
    ['unknown-tool-reference', also('Call list_carts first.'), [also('Call list_carts first.'), tool('list_carts')]],
    ['unknown-tool-reference', also('Prefer `refundOrder`.'), also('It has created_at, refund_total and search_id.')],
    [
      'unknown-tool-reference',
      taking({ sku: text.describe('From find_items.') }),
      taking({ sku: text.describe("Like 'get_1'.") }),
    ],
    ['vague-name', tool('orderTool2'), tool('get_w2')],
    ['vague-name', tool('process_data'), tool('list_tools')],
    [
      'undescribed-argument',
      taking({ a: z.object({ b: z.string() }) }),
      taking({ a: z.object({ b: text, c: z.enum(['x']) }) }),
    ],
    ['missing-format', taking({ startDate: text }), taking({ startDate: described(z.iso.date()), updateNote: text })],
    [
      'missing-time-zone',
      taking({ startsAt: text.describe('As YYYY-MM-DD HH:mm.') }),
      taking({ startsAt: described(z.iso.datetime()), endTime: text.describe('As HH:mm in UTC.') }),
    ],
    [
      'missing-time-zone',
      taking({ startsAt: described(z.iso.datetime({ local: true })) }),
      taking({ lookAt: z.enum(['x']) }),
    ],
    [
      'missing-unit',
      taking({ amount: described(z.number()) }),
      taking({ amountCents: described(z.int()), fee: z.int().describe('In USD.') }),
    ],
    ['unsourced-id', pay({}), pay({ 'payments.cardId': ['list_cards'] })],
    ['unbounded-search', tool('search_orders', { query: text }), tool('list_cards')],
    [
      'unbounded-search',
      tool('list_orders', { limit: described(z.int()) }),
      tool('list_orders', { limit: described(z.int().max(50)) }),
    ],
    ['unbounded-search', tool('find_orders'), saying('Use when asked. Returns at most 20.', 'find_orders')],
    ['many-optional-arguments', taking(optional(9)), taking(optional(8))],
    ['too-many-tools', many(13), many(12)],
    ['too-many-tools', many(13), many(13, { deferLoading: true })],
  ])('%s is raised, and its near miss is not (%#)', async (code, faulty, sound) => {
    expect(await findings(...[faulty].flat())).toMatchObject([{ code, severity: 'warning' }]);
    expect(await findings(...[sound].flat())).toEqual([]);
  });

  test('the system prompt is searched for unknown tools', async () => {
    expect(await findingsOf(agent([], { system: 'Always call verify_caller first.' }))).toMatchObject([
      { code: 'unknown-tool-reference', tool: null },
    ]);
  });
});

test.each([
  [{ model: 'claude-3-5-sonnet-20241022' }, '2026-12-01', ['error']],
  [{ model: 'us.anthropic.claude-sonnet-4-5-20250929-v1:0' }, '2026-12-01', ['error']],
  [{ fallbackModel: 'claude-opus-4-1' }, '2026-12-01', ['error']],
  [{ model: 'claude-opus-4-5' }, '2026-12-01', ['warning']],
  [{ model: 'claude-opus-4-5' }, '2027-01-22', ['error']],
  [{ model: 'claude-sonnet-4-6', fallbackModel: 'claude-haiku-4-5-20251001' }, '2026-12-01', []],
])('retired-model for %j on %s gives %j', async (models, today, severities) => {
  const expected = severities.map((severity) => ({ code: 'retired-model', severity }));
  expect(await findingsOf(agent([], models), today)).toMatchObject(expected);
});

describe('waivers', () => {
  const draft = (waive) => tool('save_draft', {}, { effect: 'write', waive });
  const reason = { 'unguarded-write': 'Only a draft.' };

  test('one with a reason clears the finding, and any other is a finding itself', async () => {
    expect(await codes(draft(reason))).toEqual([]);
    for (const waive of [
      { 'unguarded-write': ' ' },
      { 'unguarded-write': true },
      { unguarded: 'Why.' },
      ['unguarded-write'],
    ]) {
      expect(await codes(draft(waive))).toEqual(['unguarded-write', 'invalid-waiver']);
    }
    expect(await codes(draft({ ...reason, 'vague-name': 'Old name.' }))).toEqual(['stale-waiver']);
  });

  test("an agent's waiver covers its tools for that agent alone, and a shared tool is reported once", async () => {
    const shared = draft();
    const waiving = agent([shared], { waive: reason });
    expect(await findingsOf(waiving)).toEqual([]);
    const others = ['a', 'b'].map((name) => agent([shared], { name }));
    expect(await findingsOf([waiving, ...others])).toMatchObject([{ code: 'unguarded-write' }]);
    expect(await findingsOf(agent([], { waive: reason }))).toMatchObject([{ code: 'stale-waiver', tool: null }]);
  });
});

describe('toolsets', () => {
  const toolset = (methods) => ({
    kind: 'toolset',
    name: 'crm',
    load: async () => [],
    close: async () => {},
    ...methods,
  });
  const load = () => Promise.reject(new Error('No lock file.'));

  test('its tools are reviewed, what it reports is an error, and it is closed', async () => {
    let closed = 0;
    const crm = toolset({
      load: async () => [tool('get_contact', { userId: text })],
      review: async ({ directory }) => [{ code: 'drifted', tool: 'get_contact', message: directory }],
      close: async () => closed++,
    });
    expect(await findings(crm)).toMatchObject([
      { code: 'drifted', severity: 'error', tool: 'get_contact', reason: '/project' },
      { code: 'identity-argument' },
    ]);
    expect(closed).toBe(1);
  });

  test('one that fails to load is named, and the other tools are still reviewed', async () => {
    expect(await findings(toolset({ load }), tool('delete_order'))).toMatchObject([
      { code: 'toolset-failed', severity: 'error', tool: 'crm', reason: expect.stringContaining('No lock file.') },
      { code: 'unguarded-write' },
    ]);
  });

  test('a clashing name is reviewed as a worker renames it, and is an error only if it still clashes', async () => {
    const crm = toolset({ load: async () => [tool('get_contact', { userId: text })] });
    const errors = async (...own) => (await findings(crm, ...own)).filter(({ severity }) => severity === 'error');
    expect(await errors(tool('get_contact'))).toMatchObject([{ code: 'identity-argument', tool: 'crm_get_contact' }]);
    expect((await errors(tool('get_contact'), tool('crm_get_contact')))[0].code).toBe('invalid-definition');
  });
});

test('the docs explain every code', () => {
  const page = readFileSync('docs/check.md', 'utf8');
  expect(Object.keys(CODES).filter((code) => !page.includes(`| \`${code}\` `))).toEqual([]);
});
