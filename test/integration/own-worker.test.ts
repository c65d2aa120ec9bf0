import { spawn } from 'node:child_process';
import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { resolve } from 'node:path';
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { defineBudget, ToolError } from 'steadyhand';
import { connect } from 'steadyhand/client';
import { call, scriptedClaude, startDevServer, testAgent } from 'steadyhand/testing';
import { steadyhandPlugin } from 'steadyhand/worker';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { agent, collect, finance, resultsOf, tool } from '../support/agents.ts';
import { poll } from '../support/poll.ts';

const logger = new DefaultLogger('ERROR');
Runtime.install({ logger, telemetryOptions: { logging: { filter: { core: 'ERROR' } } } });

const address = process.env.STEADYHAND_TEST_ADDRESS;
const taskQueue = `own-${randomUUID()}`;
const workflowsPath = resolve('test/fixtures/own-workflows.ts');
const encryptionKeys = `k:${randomBytes(32).toString('base64')}`;
const user = { id: 'c-1' };
const seen = { activities: new Set(), paid: [], closed: 0 };

const toolset = {
  kind: 'toolset',
  name: 'set',
  load: async () => [tool('look', { taskQueue: `${taskQueue}-tools` })],
  close: async () => void seen.closed++,
};
const pay = tool('pay', {
  effect: 'write',
  approval: { by: { role: 'finance' } },
  run: (_, { conversationId }) => seen.paid.push(conversationId),
});
const wire = tool('wire', {
  effect: 'write',
  run() {
    throw new ToolError('No answer.', { outcome: 'unknown' });
  },
});
const gift = tool('gift', {
  effect: 'write',
  spends: [{ budget: defineBudget({ name: 'gifts', per: 'user', limit: 1 }), amount: () => 1 }],
});
const config = {
  agents: [agent([toolset, pay, wire, gift], { output: z.object({ said: z.string() }) })],
  modelCallsPerSecond: 100,
};

/** The message names a tool to call, and the answer repeats its result. */
function script({ messages }) {
  const [result] = resultsOf(messages);
  const { content } = messages[0];
  return result ? JSON.stringify({ said: result.content }) : call(content[0].text ?? content);
}

let [claude, client, connection, plugin, worker, running, workflowBundle] = [];
beforeAll(async () => {
  claude = await scriptedClaude(script);
  client = await connect({ temporal: { address, taskQueue }, encryptionKeys });
  connection = await NativeConnection.connect({ address });
  plugin = steadyhandPlugin({ ...config, anthropic: claude.client, encryptionKeys });
  const workflowInterceptorModules = [workflowsPath];
  workflowBundle = await bundleWorkflowCode({ workflowsPath, workflowInterceptorModules, plugins: [plugin], logger });
  const noting = ({ info }) => {
    seen.activities.add(info.activityType);
    return {};
  };
  worker = await Worker.create({
    connection,
    taskQueue,
    workflowBundle,
    activities: { shout: async (text) => text.toUpperCase() },
    interceptors: { activity: [noting] },
    plugins: [plugin],
  });
  running = worker.run();
});
afterAll(async () => {
  if (worker?.getState() === 'RUNNING') worker.shutdown();
  await running;
  await Promise.all([client.close(), connection.close(), claude.close()]);
});

const start = (type, ...args) => client.temporal.workflow.start(type, { workflowId: randomUUID(), taskQueue, args });
const run = async (type, ...args) => (await start(type, ...args)).result();

async function startPayment() {
  const id = randomUUID();
  const handle = await start('ask', { agent: 'helper', user, message: 'pay', id });
  const approvals = async () => (await client.conversations.get(id).state()).approvals;
  await poll(approvals, { interval: 100 }).toHaveLength(1);
  return { id, handle, approval: (await approvals())[0] };
}

describe.concurrent('on a worker of their own, with a prebuilt bundle', () => {
  test('their workflows, activities and interceptors work as before', async () => {
    expect(await run('greet', 'ada')).toBe('HELLO ADA, INTERCEPTED');
    expect(seen.activities).toContain('shout');
  });

  test("runAgent gives the typed result, through a tool's own queue and the model's", async () => {
    const result = await run('ask', { agent: 'helper', user, message: 'look' });
    expect(result).toMatchObject({ status: 'answered', output: { said: 'look done' } });
    expect(seen.activities).toContain('steadyhand.tool.look');
  });

  test('a budget holds over conversations, and can be read', async () => {
    const give = async () => (await run('ask', { agent: 'helper', user, message: 'gift' })).output.said;
    expect([await give(), await give()]).toEqual(['gift done', expect.stringContaining('which has 0 left')]);
    expect(await client.budgets.get('gifts', { user })).toMatchObject({ left: 0 });
  });

  test('a pause reaches the worker by itself', async () => {
    await client.pauses.add({ tool: 'look', tenant: 'paused', operator: { id: 'ops-2' } });
    const ask = () => run('ask', { agent: 'helper', user: { ...user, tenant: 'paused' }, message: 'look' });
    await poll(async () => (await ask()).output.said, { interval: 500 }).toMatch(/an operator has paused it/);
  });

  test("a conversation's payloads are encrypted, and both histories replay with the plugin", async () => {
    const id = randomUUID();
    const handle = await start('ask', { agent: 'helper', user, message: 'look', id });
    await handle.result();
    const history = await client.temporal.workflow.getHandle(id).fetchHistory();
    const [input] = history.events[0].workflowExecutionStartedEventAttributes.input.payloads;
    expect(Buffer.from(input.metadata.encoding).toString()).toContain('encrypted');
    const histories = [
      { workflowId: id, history },
      { workflowId: handle.workflowId, history: await handle.fetchHistory() },
    ];
    const replays = await collect(Worker.runReplayHistories({ workflowBundle, plugins: [plugin] }, histories));
    expect(replays.map(({ error }) => error)).toEqual([undefined, undefined]);
  });

  test('runAgent waits for an approval, and survives a signal that cannot be decoded', async () => {
    const { id, handle, approval } = await startPayment();
    await client.temporal.workflowService.signalWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId: id },
      signalName: 'decision',
      input: { payloads: [{ metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from('{oops') }] },
    });
    await client.approvals.decide(approval.id, { verdict: 'approve', approver: finance() });
    expect((await handle.result()).status).toBe('answered');
    expect(seen.paid).toContain(id);
    const again = run('ask', { agent: 'helper', user, message: 'pay', id });
    await expect(again).rejects.toMatchObject({ cause: { type: 'id_taken' } });
  });

  test('runAgent waits until an unknown write is settled, and its result still lists the write', async () => {
    const id = randomUUID();
    const handle = await start('ask', { agent: 'helper', user, message: 'wire', id });
    const chat = client.conversations.get(id);
    await poll(() => chat.state(), { interval: 100 }).toMatchObject({ unknownWrites: [{ tool: 'wire' }] });
    const [write] = (await chat.turn('question').result()).unknownWrites;
    expect((await handle.describe()).status.name).toBe('RUNNING');
    const settled = await client.unknownWrites.settle(write.id, { outcome: 'applied', operator: { id: 'o-1' } });
    expect(settled.status).toBe('recorded');
    expect(await handle.result()).toMatchObject({ status: 'answered', unknownWrites: [{ id: write.id }] });
  });

  test.each(['cancel', 'terminate'])('%s on their workflow ends the conversation in order', async (how) => {
    const { id, handle } = await startPayment();
    await handle[how]();
    const cancelled = { cause: { name: 'CancelledFailure' } };
    await expect(client.temporal.workflow.getHandle(id).result()).rejects.toMatchObject(cancelled);
    if (how === 'cancel') await expect(handle.result()).rejects.toMatchObject(cancelled);
    expect((await client.conversations.get(id).state()).approvals).toEqual([]);
    expect(seen.paid).not.toContain(id);
  });

  test.each([
    [{ user: undefined }, 'invalid_argument', 'user is missing'],
    [{ agent: 'two words' }, 'invalid_argument', "agent's name"],
    [{ message: ' ' }, 'invalid_argument', 'message is empty'],
    [{ taskqueue: 'x' }, 'invalid_argument', '"taskqueue" is unknown'],
    [{ message: 'x'.repeat(300_000) }, 'too_large', '256 KB'],
  ])('bad input %# fails the workflow and says why', async (wrong, type, text) => {
    const result = run('ask', { agent: 'helper', user, message: 'look', ...wrong });
    await expect(result).rejects.toMatchObject({ cause: { type, message: expect.stringContaining(text) } });
  });

  test('an agent that the worker does not have gives a failed result that names those it has', async () => {
    const result = await run('ask', { agent: 'nobody', user, message: 'look' });
    expect(result).toMatchObject({
      status: 'failed',
      reason: 'unknown_agent',
      detail: expect.stringMatching(/helper/),
    });
  });

  test('runAgent reaches an agent on another task queue', async () => {
    await using env = await testAgent(agent([], { name: 'remote' }), { script: ['From afar.'], encryptionKeys });
    const result = await run('ask', { agent: 'remote', user, message: 'Hello', taskQueue: env.temporal.taskQueue });
    expect(result.text).toBe('From afar.');
  });

  test('a worker that cannot run agents is refused with the fix', async () => {
    const create = (options) => Worker.create({ connection, taskQueue: 'unused', plugins: [plugin], ...options });
    await expect(create({ workflowBundle: { code: '// theirs alone' } })).rejects.toThrow(/plugins: \[plugin\]/);
    await expect(create({ activities: {} })).rejects.toThrow(/use createWorker/);
    await expect(create({ workflowBundle, plugins: [plugin, plugin] })).rejects.toThrow(/Add the plugin once/);
  });

  test('examples/schedule, on a fresh server, writes a digest when its schedule is triggered', async (context) => {
    const digest = { summary: 'Two are overdue.', chase: ['INV-1057', 'INV-1041'] };
    const model = await scriptedClaude([
      call('list_overdue_invoices', { before: '2026-06-01' }),
      JSON.stringify(digest),
    ]);
    const server = await startDevServer();
    const env = {
      TEMPORAL_ADDRESS: server.address,
      ANTHROPIC_BASE_URL: model.url,
      ANTHROPIC_API_KEY: 'dummy',
      STEADYHAND_ENCRYPTION_KEYS: encryptionKeys,
    };
    const example = spawn(process.execPath, ['node_modules/.bin/jiti', 'examples/schedule/main.ts'], { env });
    const exited = once(example, 'exit');
    const operator = await connect({ temporal: { address: server.address } });
    context.onTestFinished(async () => {
      example.kill('SIGKILL');
      await Promise.all([operator.close(), model.close(), server.stop()]);
    });
    let output = '';
    for (const stream of [example.stdout, example.stderr]) stream.on('data', (chunk) => (output += chunk));

    await poll(() => output).toContain('--schedule-id morning-digest-north');
    await operator.temporal.schedule.getHandle('morning-digest-north').trigger();
    await poll(() => output).toMatch(/^Digest: .*\n/m);
    expect(JSON.parse(/^Digest: (.*)/m.exec(output)[1])).toMatchObject({ office: 'north', ...digest });
    const invoices = JSON.parse(resultsOf(model.requests[1].messages)[0].content);
    expect(invoices.map(({ id }) => id)).toEqual(['INV-1041', 'INV-1057']);
    example.kill('SIGTERM');
    expect(await exited).toEqual([0, null]);
  });
});

test('shutdown stops the side workers too, and closes toolsets', async () => {
  expect(seen.closed).toBe(0);
  worker.shutdown();
  await running;
  expect(seen.closed).toBe(1);
  expect(claude.problems).toEqual([]);
});
