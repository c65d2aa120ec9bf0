import { randomBytes } from 'node:crypto';
import { agentTool, defineConfig } from 'steadyhand';
import { call, fault, reply, testAgent } from 'steadyhand/testing';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { agent, collect, finance, resultsOf, tool } from '../support/agents.ts';
import { poll } from '../support/poll.ts';

// Each test is its own user. Every agent's prompt is its user's id, and a message names the steps to follow.
const ran = [];
const notices = [];
const gates = new Map();
const plans = new Map();
const requests = new Map();

const gate = (name) => gates.get(name) ?? gates.set(name, deferred()).get(name);
function deferred() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

const recorded = (name, { run = () => `${name} done`, ...options } = {}) =>
  tool(name, {
    ...options,
    run(input, context) {
      ran.push({ name, user: context.user, conversationId: context.conversationId });
      return run(input, context);
    },
  });
const runs = (user, name) => ran.filter((one) => one.user.id === user && one.name === name);

const tools = [
  recorded('look'),
  recorded('hold', { run: ({ until }) => gate(until).opened }),
  recorded('whoami', { run: async (_, { token }) => [...(await token())].reverse().join('') }),
  recorded('pay', { effect: 'write', approval: { by: { role: 'finance' } } }),
  recorded('slow_write', { effect: 'write', run: ({ until }) => gate(until).opened.then(() => 'written') }),
  recorded('wire', { effect: 'write', run: ({ lose }) => (lose ? Promise.reject(new Error('Lost.')) : 'wired') }),
];
const member = (name, below, options = {}) =>
  agent([...tools, ...(below ? [agentTool({ agent: below, description: 'Delegates.' })] : [])], {
    name,
    system: (user) => user.id,
    ...options,
  });
const junior = member('junior');
const clerk = member('clerk', junior);
const config = defineConfig({
  agents: [
    member('lead', clerk),
    member('shallow', clerk, { limits: { depth: 1 } }),
    member('few_calls', clerk, { limits: { calls: 3 } }),
    member('few_tokens', clerk, { limits: { tokens: 1_000 } }),
  ],
  notify: (notice) => notices.push(notice),
  eventsPerRun: 40,
});

const textOf = (content) => (typeof content === 'string' ? content : content[0].text);
function script(request) {
  const key = `${textOf(request.system)}/${textOf(request.messages[0].content)}`;
  requests.set(key, [...(requests.get(key) ?? []), request]);
  return plans.get(key)[request.messages.filter(({ role }) => role === 'assistant').length] ?? 'Done.';
}
const results = (key) => resultsOf(requests.get(key).at(-1).messages).map(({ content }) => JSON.stringify(content));
const ask = (task, name = 'clerk') => call(name, { task });

let env;
beforeAll(async () => {
  env = await testAgent(config, { script, tokenKeys: `k:${randomBytes(32).toString('base64')}` });
});
afterAll(() => env.close());

async function begin(id, steps, { agent = 'lead', token } = {}) {
  for (const [message, plan] of Object.entries(steps)) plans.set(`${id}/${message}`, plan);
  const chat = await env.start({ agent, user: { id, tenant: id, roles: ['customer'] } });
  return { chat, turn: await chat.send('top', { token }) };
}
const started = async (user, name) => {
  await poll(() => runs(user, name).length).toBeGreaterThan(0);
  return runs(user, name)[0].conversationId;
};
async function approvalOf(tenant) {
  const list = () => collect(env.client.approvals.list({ role: 'finance', tenant }));
  await poll(list, { interval: 200 }).toHaveLength(1);
  return (await list())[0];
}
const approve = ({ id }, tenant) =>
  env.client.approvals.decide(id, { verdict: 'approve', approver: { ...finance(), tenant } });
const stateOf = (id) => env.client.conversations.get(id).state();

describe.concurrent('a sub-agent', () => {
  test('runs as a child workflow for the same user, sees only its task, and is charged to the parent', async () => {
    const costing = (content, input_tokens) => reply({ content, usage: { input_tokens, output_tokens: 1 } });
    const { chat, turn } = await begin('same', {
      top: [costing(ask('find'), 1), costing('Found.', 10)],
      find: [costing(call('look'), 100), costing('It is blue.', 1_000)],
    });
    expect(await turn.result()).toMatchObject({ status: 'answered', usage: { inputTokens: 1_111, outputTokens: 4 } });
    expect(results('same/top')).toEqual(['"It is blue."']);
    expect(requests.get('same/find')[0].messages).toHaveLength(1);
    const [{ user, conversationId }] = runs('same', 'look');
    expect(user).toEqual({ id: 'same', tenant: 'same', roles: ['customer'] });
    const child = await env.client.temporal.workflow.getHandle(conversationId).describe();
    expect([child.parentExecution.workflowId, child.status.name]).toEqual([chat.id, 'COMPLETED']);
  });

  test("stops at the parent's cap on calls, which then binds the parent too", async () => {
    const looks = [1, 2, 3, 4].map((n) => call('look', { n }));
    const steps = { top: [ask('dig'), call('look')], dig: [looks] };
    const { turn } = await begin('calls', steps, { agent: 'few_calls' });
    expect(await turn.result()).toMatchObject({ status: 'limit_reached', reason: 'calls' });
    expect(runs('calls', 'look')).toHaveLength(2);
    expect(results('calls/top')[0]).toContain('stopped before it finished (calls)');
  });

  test("gets an even share of the parent's tokens", async () => {
    const costing = (content, input_tokens) => reply({ content, usage: { input_tokens, output_tokens: 1 } });
    const spender = [costing(call('look'), 600), costing('Stopped.', 1)];
    const steps = { top: [costing([ask('a'), ask('b')], 1)], a: spender, b: spender };
    const { turn } = await begin('tokens', steps, { agent: 'few_tokens' });
    expect(await turn.result()).toMatchObject({ status: 'limit_reached', reason: 'tokens' });
    expect(runs('tokens', 'look')).toEqual([]);
  });

  test("may not go deeper than the top agent's limit", async () => {
    const { turn } = await begin('deep', { top: [ask('pass')], pass: [ask('work', 'junior')] }, { agent: 'shallow' });
    expect((await turn.result()).status).toBe('answered');
    expect(results('deep/pass')[0]).toContain('may not be nested any deeper');
    expect(requests.has('deep/work')).toBe(false);
  });

  test('two levels down is interrupted with its parent, and its approval is withdrawn', async () => {
    const { chat, turn } = await begin('stop', {
      top: [ask('pass')],
      pass: [ask('pay', 'junior')],
      pay: [call('pay')],
    });
    const approval = await approvalOf('stop');
    expect(approval).toMatchObject({ agent: 'junior', rootConversationId: chat.id });
    expect(await env.waitForApprovals(chat)).toEqual([approval]);
    await chat.interrupt();
    expect((await turn.result()).status).toBe('interrupted');
    expect((await approve(approval, 'stop')).status).toBe('already_settled');
    expect(runs('stop', 'pay')).toEqual([]);
  });

  test('finishes its write when the parent is cancelled, and starts no other', async () => {
    const steps = { top: [ask('write')], write: [call('slow_write', { until: 'cancel' }), call('wire')] };
    const { chat } = await begin('cancel', steps);
    const child = await started('cancel', 'slow_write');
    const handle = env.client.temporal.workflow.getHandle(chat.id);
    await handle.cancel();
    const signals = async () =>
      (await env.client.temporal.workflow.getHandle(child).fetchHistory()).events.map(
        (event) => event.workflowExecutionSignaledEventAttributes?.signalName,
      );
    await poll(signals, { interval: 200 }).toContain('interrupt');
    gate('cancel').open();
    await expect(handle.result()).rejects.toMatchObject({ cause: { name: 'CancelledFailure' } });
    expect(resultsOf(await env.client.conversations.get(child).transcript())[0].content).toBe('written');
    expect(runs('cancel', 'wire')).toEqual([]);
  });

  test('that failed after a write is not given the same task again, unless it had made no call', async () => {
    const [wire, idle] = [[call('wire'), fault.status(401)], [fault.status(401)]];
    const { turn } = await begin('again', { top: [ask('wire'), ask('wire'), ask('idle'), ask('idle')], wire, idle });
    await turn.result();
    expect([runs('again', 'wire').length, requests.get('again/idle').length]).toEqual([1, 2]);
    expect(results('again/top').slice(0, 2)).toEqual([
      expect.stringContaining('may have made changes'),
      expect.stringContaining('was not run'),
    ]);
  });

  test("is blocked by the parent's unknown write", async () => {
    const { turn } = await begin('down', { top: [call('wire', { lose: true }), ask('wire')], wire: [call('wire')] });
    expect((await turn.result()).unknownWrites).toHaveLength(1);
    expect(runs('down', 'wire')).toHaveLength(1);
    expect(results('down/wire')[0]).toContain('still unknown');
  });

  test('hands an unknown write to the top, which blocks the tool until it is settled there', async () => {
    const lose = call('wire', { lose: true });
    const { chat, turn } = await begin('up', {
      top: [ask('pass'), call('wire'), 'Unsure.', call('wire')],
      pass: [ask('wire', 'junior')],
      wire: [lose, call('wire')],
    });
    const { unknownWrites } = await turn.result();
    expect(unknownWrites).toMatchObject([{ tool: 'wire', conversationId: chat.id, input: { lose: true } }]);
    expect(results('up/top')).toEqual([
      expect.stringContaining('wire call is unknown'),
      expect.stringContaining('still'),
    ]);
    expect(runs('up', 'wire')).toHaveLength(1);
    const noticed = () => notices.filter(({ write }) => write?.conversationId.startsWith(chat.id));
    await poll(noticed).toMatchObject([{ write: { id: unknownWrites[0].id } }]);

    await env.client.unknownWrites.settle(unknownWrites[0].id, { outcome: 'not_applied', operator: { id: 'o-1' } });
    await (await chat.send('Try again.')).result();
    expect(runs('up', 'wire')).toHaveLength(2);
  });

  test('that is still running blocks its sibling with an unknown write, and is freed by a settlement', async () => {
    const { chat, turn } = await begin('twins', {
      top: [[ask('first'), ask('second')]],
      first: [call('wire', { lose: true }), call('hold', { until: 'settled' }), call('wire')],
      second: [call('hold', { until: 'lost' }), call('wire')],
    });
    await poll(() => runs('twins', 'hold')).toHaveLength(2);
    await poll(async () => (await chat.state()).unknownWrites, { interval: 100 }).toHaveLength(1);
    const first = runs('twins', 'wire')[0].conversationId;
    await poll(async () => (await stateOf(first)).unknownWrites, { interval: 100 }).toEqual([]);
    gate('lost').open();
    await poll(() => results('twins/second')[1]).toContain('still unknown');

    const [write] = (await chat.state()).unknownWrites;
    await env.client.unknownWrites.settle(write.id, { outcome: 'not_applied', operator: { id: 'o-1' } });
    await inherited(first, ({ blockers, takenOver }) => blockers.length === 0 && takenOver.length === 1);
    gate('settled').open();
    expect((await turn.result()).unknownWrites).toEqual([]);
    expect(runs('twins', 'wire').map(({ conversationId }) => conversationId)).toEqual([first, first]);
  });

  test('gets the sign-in token, and a new one while it runs', async () => {
    const steps = { top: [ask('who')], who: [call('whoami'), call('hold', { until: 'token' }), call('whoami')] };
    const { chat, turn } = await begin('token', steps, { token: 'token-one' });
    const child = await started('token', 'hold');
    await chat.setToken('token-two');
    await inherited(child, () => true);
    gate('token').open();
    await turn.result();
    expect(results('token/who')).toEqual(['"eno-nekot"', expect.anything(), '"owt-nekot"']);
  });
});

/** Waits until a sub-agent's current run has been sent something by its parent. */
function inherited(id, matches) {
  const sent = async () =>
    (await env.client.temporal.workflow.getHandle(id).fetchHistory()).events
      .map((event) => event.workflowExecutionSignaledEventAttributes)
      .filter((signal) => signal?.signalName === 'inherit')
      .some((signal) => matches(JSON.parse(Buffer.from(signal.input.payloads[0].data).toString())));
  return poll(sent, { interval: 100 }).toBe(true);
}

test('a sub-agent reads, asks for a gated write, and after a restart and approval writes once', async () => {
  const { turn } = await begin('restart', { top: [ask('pay')], pay: [call('look'), call('pay'), 'Paid.'] });
  const approval = await approvalOf('restart');
  await env.restartWorker();
  expect((await approvalOf('restart')).id).toBe(approval.id);
  expect((await approve(approval, 'restart')).status).toBe('recorded');
  expect((await turn.result()).status).toBe('answered');
  expect([runs('restart', 'look').length, runs('restart', 'pay').length]).toEqual([1, 1]);
  expect(requests.get('restart/pay')).toHaveLength(3);
  const asked = notices.filter((one) => one.type === 'approval_requested' && one.approval.requester.id === 'restart');
  expect(asked).toHaveLength(1);
});
