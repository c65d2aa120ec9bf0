import { randomBytes, randomUUID } from 'node:crypto';
import { agentTool, ToolError } from 'steadyhand';
import { connect } from 'steadyhand/client';
import { mcpServer } from 'steadyhand/mcp';
import { call, testAgent } from 'steadyhand/testing';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { pinServers } from '../../dist/mcp/pin.js';
import { openWorker } from '../../dist/workers/worker.js';
import { agent, collect, decoded, finance, resultsOf, textOf, tool } from '../support/agents.ts';
import { SERVER, shop } from '../support/mcp-shop.ts';

// Each test has a tenant of its own. A message names the tools to call, one for each level of sub-agent.
const operator = { id: 'ops-2' };
const encryptionKeys = `k:${randomBytes(32).toString('base64')}`;
const vaultQueue = `vault-${randomUUID()}`;
const ran = [];
const runs = (tenant) => ran.filter((one) => one.tenant === tenant).map(({ name }) => name);
const recorded = (name, options = {}) =>
  tool(name, { run: (_, { user }) => ran.push({ name, tenant: user.tenant }), ...options });
const pausesItself = (name, error, options = {}) =>
  tool(name, {
    async run(_, { user: { tenant } }) {
      ran.push({ name, tenant });
      await env.client.pauses.add({ tenant, operator });
      throw error;
    },
    ...options,
  });

const project = shop();
const look = recorded('look');
const junior = agent([look], { name: 'junior' });
const clerk = agent([agentTool({ agent: junior, name: 'junior', description: 'Delegates.' })], { name: 'clerk' });
const desk = agent(
  [
    look,
    recorded('pay', { effect: 'write', approval: { by: { role: 'finance' } }, taskQueue: vaultQueue }),
    pausesItself('flaky', new ToolError('Busy.', { retry: true })),
    pausesItself('wire', new ToolError('No answer.', { outcome: 'unknown' }), {
      effect: 'write',
      settleTime: 1,
      reconcile: () => ({ status: 'applied', result: 'Wired.' }),
    }),
    agentTool({ agent: clerk, name: 'clerk', description: 'Delegates.' }),
    mcpServer({
      name: 'shop',
      command: process.execPath,
      args: [SERVER, 'stdio'],
      tools: { lookup: { effect: 'read' } },
    }),
  ],
  { name: 'desk' },
);
const config = { agents: [desk, junior] };

function script({ messages }) {
  const [result] = resultsOf(messages);
  if (result) return textOf(result.content);
  const [name, ...rest] = textOf(messages[0].content).split(' ');
  return call(name, rest.length > 0 ? { task: rest.join(' ') } : {});
}

let env;
let vault;
beforeAll(async () => {
  const { directory } = project;
  const taskQueue = `pauses-${randomUUID()}`;
  await pinServers(config.agents, directory);
  env = await testAgent(config, {
    script,
    directory,
    encryptionKeys,
    temporal: { taskQueue },
    taskQueues: [taskQueue],
  });
  vault = await openWorker({
    ...config,
    directory,
    encryptionKeys,
    temporal: env.temporal,
    taskQueues: [vaultQueue],
  });
  vault.run();
});
afterAll(async () => {
  await vault.shutdown();
  await env.close();
  project[Symbol.dispose]();
});

async function send(tenant, message, name = 'desk') {
  const chat = await env.start({ agent: name, user: { tenant } });
  const turn = await chat.send(message);
  const finish = async () => {
    const { text } = await turn.result();
    const audit = await collect(chat.audit());
    return { chat, text, audit, call: audit.find(({ type }) => type === 'call_finished') };
  };
  return { chat, finish };
}
const ask = async (...args) => (await send(...args)).finish();

test('a call that no pause covers has the history that it had before any pause', async () => {
  const steps = async (tenant) => {
    // A message sent after the start may or may not share its opening, so this one comes with the start.
    const id = `history-${tenant}`;
    await env.client.conversations.ask({ id, agent: 'desk', user: { id: 'u-1', tenant }, message: 'look' });
    const { events } = await env.client.temporal.workflow.getHandle(id).fetchHistory();
    const activities = events.flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType.name ?? []);
    const others = events.filter((event) => event.markerRecordedEventAttributes).length;
    return { activities, others };
  };
  const before = await steps('before');
  expect(before.activities.filter((name) => name !== 'steadyhand.open')).toEqual([
    'steadyhand.model',
    'steadyhand.tool.look',
    'steadyhand.model',
  ]);
  const register = env.client.temporal.workflow.getHandle(`steadyhand-pauses/${env.temporal.taskQueue}`);
  await expect(register.describe()).rejects.toThrow(/not found/);
  await env.client.pauses.add({ tool: 'look', tenant: 'somebody else', operator });
  expect(await steps('after')).toEqual(before);
  await expect(env.start({ id: register.workflowId })).rejects.toMatchObject({ code: 'invalid_argument' });
});

test.concurrent('an approved call is refused by a second worker, a new one asks nobody, and both run once lifted', async () => {
  const approved = async (sent) => {
    const [{ id }] = await env.waitForApprovals(sent.chat);
    await vault.refreshPauses();
    await env.client.approvals.decide(id, { verdict: 'approve', approver: { ...finance(), tenant: 'acme' } });
    return sent.finish();
  };
  const waiting = await send('acme', 'pay');
  await env.waitForApprovals(waiting.chat);
  const pause = await env.client.pauses.add({ tool: 'Pay', tenant: 'ACME', operator, reason: 'Fraud in the vault' });
  const refusal = { outcome: 'not_run', rule: { kind: 'pause', name: pause.id } };
  expect(await approved(waiting)).toMatchObject({ call: refusal, text: expect.stringMatching(/has paused it/) });
  const early = await ask('acme', 'pay');
  expect(early.call).toMatchObject(refusal);
  expect(early.audit.filter(({ type }) => type === 'approval_requested')).toEqual([]);
  expect(JSON.stringify(env.claude.requests)).not.toMatch(/Fraud|ops-2/);
  expect(runs('acme')).toEqual([]);

  await env.client.pauses.lift(pause.id, { operator });
  expect((await approved(await send('acme', 'pay'))).call.outcome).toBe('ok');
  expect(runs('acme')).toEqual(['pay']);
});

test.concurrent('a retry is refused, and reconcile still runs', async () => {
  const [flaky, wire] = await Promise.all([ask('retry', 'flaky'), ask('doubt', 'wire')]);
  expect([flaky.call.outcome, runs('retry')]).toEqual(['not_run', ['flaky']]);
  expect([wire.call.outcome, wire.text, runs('doubt')]).toEqual(['ok', 'Wired.', ['wire']]);
});

test.concurrent("an agent's pause covers its sub-agents at any depth, but not their own conversations", async () => {
  await env.client.pauses.add({ agent: 'desk', tool: 'look', tenant: 'deep', operator });
  expect((await ask('deep', 'clerk junior look')).text).toMatch(/look was not run: an operator has paused it/);
  expect(runs('deep')).toEqual([]);
  expect((await ask('deep', 'look', 'junior')).call.outcome).toBe('ok');
});

test.concurrent('an MCP tool is paused like any other', async () => {
  const { id } = await env.client.pauses.add({ tool: 'Lookup', tenant: 'mcp', operator });
  expect((await ask('mcp', 'lookup')).call.rule).toEqual({ kind: 'pause', name: id });
  expect(project.calls()).toEqual([]);
});

test.concurrent('details are encrypted, a client without the key can lift, and other queues see nothing', async () => {
  const { id } = await env.client.pauses.add({ tenant: 'hidden-tenant', operator, reason: 'Hidden reason' });
  const register = env.client.temporal.workflow.getHandle(`steadyhand-pauses/${env.temporal.taskQueue}`);
  expect(decoded(await register.fetchHistory())).not.toMatch(/hidden|ops-2/i);
  const keyless = await connect({ temporal: env.temporal });
  const other = await connect({ temporal: { ...env.temporal, taskQueue: randomUUID() } });
  try {
    expect(await collect(other.pauses.list())).toEqual([]);
    await expect(other.pauses.lift(id, { operator })).rejects.toMatchObject({ code: 'not_found' });
    expect(await keyless.pauses.lift(id, { operator })).toMatchObject({
      tenant: '(unreadable)',
      unreadable: expect.stringMatching(/key/),
      lifted: { operator },
    });
  } finally {
    await Promise.all([keyless.close(), other.close()]);
  }
});

test('pauses outlive the termination of their workflow, and none that is added meanwhile is lost', async () => {
  const register = env.client.temporal.workflow.getHandle(`steadyhand-pauses/${env.temporal.taskQueue}`);
  const before = await collect(env.client.pauses.list({ includeLifted: true }));
  await register.terminate();
  await vault.refreshPauses();
  expect((await register.describe()).status.name).toBe('RUNNING');
  const add = (tenant) => env.client.pauses.add({ tenant, operator });
  const [, ...added] = await Promise.all([register.terminate(), ...[...'abcdefgh'].map(add)]);
  const after = await collect(env.client.pauses.list({ includeLifted: true }));
  expect(after).toEqual(expect.arrayContaining([...before, ...added]));
  expect(after).toHaveLength(before.length + added.length);
});
