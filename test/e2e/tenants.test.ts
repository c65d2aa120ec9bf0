import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'steadyhand/client';
import { fault, scriptedClaude, thinking } from 'steadyhand/testing';
import { expect, onTestFinished, test } from 'vitest';
import { collect, decoded, textOf } from '../support/agents.ts';
import { eventually } from '../support/poll.ts';

test("each tenant's context, model and key hold across a killed worker, a new model and continue-as-new", async () => {
  const temporal = { address: process.env.STEADYHAND_TEST_ADDRESS, taskQueue: `tenants-${randomUUID()}`, tls: false };
  const answer = [thinking('Hm.'), 'Yes.'];
  const acme = await scriptedClaude([answer, fault.stall(), answer, answer, answer]);
  const zeta = await scriptedClaude([answer]);
  const client = await connect({ temporal });
  onTestFinished(() => Promise.all([acme.close(), zeta.close(), client.close()]));
  let output = '';
  async function startWorker(model) {
    const tenants = {
      acme: { model, baseURL: acme.url, apiKey: 'sk-ant-dummy-acme' },
      zeta: { model: 'claude-haiku-4-5', baseURL: zeta.url, apiKey: 'sk-ant-dummy-zeta' },
      gone: { model, apiKey: 'sk-ant-dummy-gone' },
    };
    const child = fork(new URL('../support/tenant-worker.mjs', import.meta.url), {
      execArgv: [],
      silent: true,
      env: { ...process.env, TENANT_WORKER: JSON.stringify({ temporal, tenants }) },
    });
    onTestFinished(() => child.kill('SIGKILL'));
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (chunk) => {
        output += chunk;
      });
    }
    expect((await Promise.race([once(child, 'message'), once(child, 'exit')]))[0], output).toBe('ready');
    return child;
  }
  const start = (tenant) => client.conversations.start({ agent: 'concierge', user: { id: 'ann', tenant } });
  const ask = async (chat) => (await chat.send('Well?')).result();

  const first = await startWorker('claude-sonnet-5-6');
  const [chat, other, keyless] = await Promise.all(['acme', 'zeta', 'gone'].map(start));
  expect(await Promise.all([chat, other, keyless].map(ask))).toMatchObject([
    { status: 'answered' },
    { status: 'answered' },
    { status: 'failed', reason: 'no_model_client' },
  ]);
  const cutShort = ask(chat);
  await eventually(() => expect(acme.requests).toHaveLength(2));
  first.kill('SIGKILL');
  const second = await startWorker('claude-opus-5-6');
  expect([await cutShort, await ask(chat), await ask(chat)]).toMatchObject(Array(3).fill({ status: 'answered' }));

  expect([acme.problems, zeta.problems]).toEqual([[], []]);
  expect(zeta.requests.map(({ model }) => model)).toEqual(['claude-haiku-4-5']);
  expect(acme.requests.map(({ model }) => model.split('-')[1])).toEqual(['sonnet', 'sonnet', 'opus', 'opus', 'opus']);
  const { messages } = acme.requests.at(-1);
  for (const request of acme.requests) expect(messages.slice(0, request.messages.length)).toEqual(request.messages);
  expect(JSON.stringify(messages).match(/"signature"/g)).toHaveLength(3);
  const workers = messages.flatMap(({ content }) => /by worker (\d+)/.exec(textOf(content))?.[1] ?? []);
  expect(workers.map(Number)).toEqual([first.pid, first.pid, second.pid, second.pid]);

  const { workflow } = client.temporal;
  const runs = await eventually(async () => {
    const found = await collect(workflow.list({ query: `TaskQueue = '${temporal.taskQueue}'` }));
    expect(found.filter(({ workflowId }) => workflowId === chat.id).length).toBeGreaterThan(1);
    return found;
  });
  const histories = await Promise.all(runs.map((run) => workflow.getHandle(run.workflowId, run.runId).fetchHistory()));
  expect(output).toContain('has been revoked');
  expect(decoded(histories) + output).not.toContain('dummy-');
});
