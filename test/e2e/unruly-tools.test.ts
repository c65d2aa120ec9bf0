import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'steadyhand/client';
import { call, scriptedClaude } from 'steadyhand/testing';
import { expect, test } from 'vitest';
import { resultsOf } from '../support/agents.ts';
import { cliProject, temporalVariables } from '../support/cli.ts';

const CONFIG = `
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineAgent, defineConfig, defineTool } from 'steadyhand';
import { z } from 'zod';

const tool = (name, run, options) =>
  defineTool({ name, description: 'Does it.', inputSchema: z.object({ pin: z.string() }), effect: 'read', run, ...options });
let outside;
setInterval(() => {
  const work = outside;
  outside = undefined;
  work?.();
}, 20);
let [asking, refreshes] = [0, 0];
const tools = [
  tool('pay', async () => {
    console.error('paying');
    while (!existsSync('release')) await sleep(20);
    return 'paid';
  }, { effect: 'write' }),
  tool('leak', ({ pin }) => void Promise.reject(new Error('Left behind ' + pin)), { secret: ['pin'] }),
  tool('late', () => void setTimeout(() => { throw new Error('Too late'); }, 100)),
  tool('block', () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2100)),
  tool('pool', () => { outside = () => Promise.reject(new Error('Of the pool')); }),
  tool('crash', () => { outside = () => { throw new Error('Broken'); }; }),
  ...[1, 2, 3, 4, 5].map((n) => tool('remote' + n, (_, context) => ++asking && context.credentials(), { taskQueue: process.env.TOOL_QUEUE })),
];
export default defineConfig({
  agents: [defineAgent({ name: 'a', model: 'claude-sonnet-5-6', tools })],
  async credentials() {
    const refresh = ++refreshes;
    while (asking < 5) await sleep(20);
    return { refresh };
  },
});
`;

test('unruly tools are named and cost no write; a worker for tools alone needs no key and shares credentials', async () => {
  const claude = await scriptedClaude(({ messages }) => {
    const [{ content }] = messages;
    const names = (content[0].text ?? content).split(' ');
    return messages.length === 1 ? names.map((name) => call(name, { pin: '73519' })) : 'Done.';
  });
  const temporal = { address: process.env.STEADYHAND_TEST_ADDRESS, taskQueue: randomUUID() };
  const TOOL_QUEUE = randomUUID();
  await using cli = await cliProject(
    { 'steadyhand.config.mjs': CONFIG },
    { ...temporalVariables(temporal), TOOL_QUEUE, ANTHROPIC_BASE_URL: claude.url, ANTHROPIC_API_KEY: '' },
  );
  const worker = cli.start(['worker', '--task-queues', temporal.taskQueue], { env: { ANTHROPIC_API_KEY: 'dummy' } });
  const keyless = cli.start(['worker', '--task-queues', TOOL_QUEUE]);
  await Promise.all([worker.prints('is ready'), keyless.prints('is ready')]);
  const client = await connect({ temporal });
  const send = async (text) => {
    const chat = await client.conversations.start({ agent: 'a', user: { id: 'ann' } });
    const turn = await chat.send(text);
    const results = async () => {
      expect(await turn.result()).toMatchObject({ status: 'answered', unknownWrites: [] });
      return resultsOf(await chat.transcript()).map(({ content }) => content);
    };
    return { chat, results };
  };
  try {
    const remote = await send('remote1 remote2 remote3 remote4 remote5');
    expect(await remote.results()).toEqual(Array(5).fill('{"refresh":1}'));

    const payment = await send('pay');
    await worker.prints('paying');
    await (await send('leak late block pool')).results();
    await worker.prints('The tool "leak" left a rejected promise behind');
    await worker.prints('The tool "late" threw from a timer or callback');
    await worker.prints('The tool "block" blocked the event loop');
    await worker.prints('Code outside any call left a rejected promise behind');
    expect(worker.stderr).toContain('Left behind [secret]');
    expect(worker.stderr).not.toContain('Stopping');

    // An exception that is no tool's stops the worker, but only once the write has ended.
    await send('crash');
    await worker.prints('Stopping');
    writeFileSync(join(cli.folder, 'release'), '');
    expect(await worker.ended).toMatchObject({ code: 1, stderr: expect.stringContaining('uncaught exception') });
    const { events } = await client.temporal.workflow.getHandle(payment.chat.id).fetchHistory();
    const payloads = events.flatMap((event) => event.activityTaskCompletedEventAttributes?.result?.payloads ?? []);
    expect(payloads.map(({ data }) => Buffer.from(data).toString()).join()).toContain('"paid"');
  } finally {
    await Promise.all([client.close(), claude.close()]);
  }
});
