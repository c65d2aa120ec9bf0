import { agentTool, defineAgent, defineBudget, defineGuard, defineTool } from 'steadyhand';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { inspect } from '../../dist/cli/check/inspect.js';
import { review } from '../../dist/cli/check/review.js';
import { toMarkdown, toolTables } from '../../dist/cli/check/tool-table.js';

const text = z.string().describe('As the user gave it.');
const cents = z.int().describe('In cents.');
const tool = (name, options = {}, shape = {}) =>
  defineTool({
    name,
    description: `Does ${name}. Use when the user asks. Returns the record.`,
    inputSchema: z.object(shape),
    effect: 'read',
    run: () => '',
    ...options,
  });
const agent = (tools, options = {}) => defineAgent({ name: 'support', model: 'claude-sonnet-5-6', tools, ...options });
const delegate = (tools, options = {}, toolOptions = {}) =>
  agentTool({
    agent: agent(tools, { name: 'assistant', ...options }),
    description: 'Use when there is a task. Returns the answer.',
    ...toolOptions,
  });

/** The findings that are not waived, as "severity code tool". */
async function found(...given) {
  const { agents, findings } = await inspect([agent(...given)], '/project');
  return [...findings, ...review(agents, new Date('2026-12-01'))]
    .filter(({ waived }) => !waived)
    .map((one) => `${one.severity} ${one.code} ${one.tool}`);
}

const budget = defineBudget({ name: 'payouts', per: 'user', limit: 1000, window: '24h' });
const large = { by: { role: 'finance' }, when: (input) => input.cents > 500 };
const pay = (options) =>
  tool('pay', { effect: 'write', approval: large, spends: [{ budget, amount: () => 1 }], ...options }, { cents });
const mail = tool('read_mail', { untrusted: true });

describe('threshold-without-budget', () => {
  const WARNING = ['warning threshold-without-budget pay'];

  test.each([
    ['a threshold alone', { spends: [] }, WARNING],
    ['a threshold beside a confirmation', { spends: [], approval: [{ by: 'user' }, large] }, WARNING],
    ['a budget', {}, []],
    ['an approval of every call', { spends: [], approval: { by: 'user' } }, []],
    ['a waiver', { spends: [], waive: { 'threshold-without-budget': 'The backend has a daily limit.' } }, []],
  ])('%s', async (_, options, expected) => {
    expect(await found([pay(options)])).toEqual(expected);
  });

  test('a call has a size if it has terms or moves money, and otherwise its when is no threshold', async () => {
    const gated = (name, options) =>
      found([tool(name, { effect: 'write', approval: large, ...options }, { reason: text })]);
    expect(await gated('cancel_visit')).toEqual([]);
    expect(await gated('cancel_visit', { terms: () => ({}) })).toHaveLength(1);
    expect(await gated('refund_order')).toHaveLength(1);
  });
});

describe('unguarded-after-untrusted', () => {
  const open = pay({ afterUntrusted: 'allow' });
  const ERROR = ['error unguarded-after-untrusted pay'];
  const search = { type: 'web_search_20250305', name: 'web_search', untrusted: true };

  test.each([
    ['a tool beside the write', [[mail, open]], ERROR],
    ['a server tool', [[open], { serverTools: [search] }], ERROR],
    ["a sub-agent's answer", [[delegate([mail]), open]], ERROR],
    ["a sub-agent's task", [[mail, delegate([open])]], ERROR],
    ['one sub-agent to another', [[delegate([mail], { name: 'reader' }), delegate([open])]], ERROR],
    ['typed output with text', [[delegate([mail], { output: z.object({ gist: z.string() }) }), open]], ERROR],
    ['plain output', [[delegate([mail], { output: z.object({ urgent: z.boolean() }) }), open]], []],
    ['a sub-agent that is refused', [[mail, delegate([open], {}, { afterUntrusted: 'refuse' })]], []],
    ['the default', [[mail, pay()]], []],
    ['an approval of every call', [[mail, pay({ afterUntrusted: 'allow', approval: { by: 'user' } })]], []],
    ['nothing untrusted', [[open]], []],
    ['a waiver', [[mail, open], { waive: { 'unguarded-after-untrusted': 'The budget is the limit.' } }], []],
  ])('%s', async (_, given, expected) => {
    expect(await found(...given)).toEqual(expected);
  });
});

describe('unmarked-untrusted', () => {
  test.each(['read_email', 'searchInbox', 'fetch_web_page', 'get_ticket'])('%s is only a warning', async (name) => {
    const { length } = (await found([tool(name), pay()])).filter((one) => one === `warning unmarked-untrusted ${name}`);
    expect(length).toBe(1);
  });

  test.each(['get_email_address', 'get_order_by_email', 'get_balance'])('%s is none', async (name) => {
    expect(await found([tool(name), pay()])).toEqual([]);
  });

  test('a URL, a server tool, a toolset and a sub-agent can each bring the text in', async () => {
    expect(await found([tool('get_text', {}, { url: text }), pay()])).toEqual(['warning unmarked-untrusted get_text']);
    const serverTools = [{ type: 'web_fetch_20250910', name: 'web_fetch' }];
    expect(await found([pay()], { serverTools })).toEqual(['warning unmarked-untrusted null']);
    const wiki = { kind: 'toolset', name: 'wiki', load: async () => [tool('get_article')], close() {} };
    expect(await found([pay(), wiki])).toEqual(['warning unmarked-untrusted get_article']);
    expect(await found([delegate([tool('read_mail')]), pay()])).toEqual(['warning unmarked-untrusted read_mail']);
  });

  test('there is none once the tool says either way, or if people approve every write', async () => {
    expect(await found([tool('read_mail', { untrusted: false }), pay()])).toEqual([]);
    expect(await found([tool('read_mail'), pay({ approval: { by: 'user' } })])).toEqual([]);
  });
});

describe('sources', () => {
  const from = (source, lister = tool('list_accounts')) =>
    found([lister, tool('get_statement', { sources: { accountId: [source] } }, { accountId: text })]);
  const field = { tool: 'list_accounts', path: '[].id' };

  test("a field counts as its tool does, and the user's words can name anyone", async () => {
    const ERROR = 'error identity-argument get_statement';
    expect(await from(field)).toEqual([]);
    expect(await from(field, tool('list_accounts', {}, { query: text }))).toContain(ERROR);
    expect(
      await from(field, tool('list_accounts', { sources: { query: [{ from: 'user' }] } }, { query: text })),
    ).toContain(ERROR);
    expect(await from({ from: 'user' })).toEqual([ERROR]);
  });

  test('the whole result of an untrusted tool is a warning, and a field of it is not', async () => {
    const lister = tool('list_accounts', { untrusted: true });
    expect(await from('list_accounts', lister)).toEqual(['warning untrusted-source get_statement']);
    expect(await from(field, lister)).toEqual([]);
  });
});

test('the warnings of budgets and guards are findings', async () => {
  const odd = defineBudget({ name: 'odd', per: 'user', limit: 1, window: '24', over: { role: 'finance, admin' } });
  const guards = [defineGuard({ name: 'slow', timeout: '5', call() {} })];
  expect((await found([pay({ spends: [{ budget: odd, amount: () => 1 }] })], { guards })).sort()).toEqual([
    'error several-roles pay',
    'warning unitless-duration null',
    'warning unitless-duration pay',
  ]);
});

test('the table of tools tells each rule, as text', () => {
  const sources = { cents: [{ tool: 'read_mail', path: '<b>.cents' }, { from: 'user' }] };
  const tools = [mail, pay({ terms: () => 1, approval: { ...large, editable: false }, sources })];
  const guards = [defineGuard({ name: 'cards', message() {}, answer() {} })];
  const [table] = toolTables([agent(tools, { guards, writes: 'in-order', limits: { user: { dollars: 5 } } })]);
  expect(table.tools).toMatchObject([
    { rules: 'Its results are untrusted.' },
    {
      approvers: 'role finance (some calls, no edits)',
      rules:
        'Spends from payouts: 1000 per user in 1 day, then refused. Its terms are checked again before it runs. ' +
        "Takes cents from <b>.cents of read_mail or the user's own words. After untrusted content it needs the user.",
    },
  ]);
  expect(table.rules).toEqual([
    expect.stringContaining('writes run in order'),
    'The guard cards checks messages and answers.',
    'Model dollars: 5 per user in all.',
  ]);
  expect(toMarkdown(table)).toMatch(/Left out \| Other rules \|.*\\<b\\>.*\n\n- A reply/s);
});
