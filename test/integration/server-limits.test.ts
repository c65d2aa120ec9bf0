import { connect } from 'steadyhand/client';
import { call, startDevServer, testAgent } from 'steadyhand/testing';
import { afterAll, expect, test } from 'vitest';
import { agent, collect, finance, tool } from '../support/agents.ts';

const server = await startDevServer({
  dynamicConfig: { 'frontend.namespaceCount': 4, 'limit.historySize.error': 1024 * 1024 },
});
const env = await testAgent(agent([tool('pay', { effect: 'write', approval: { by: { role: 'finance' } } })]), {
  script: ({ messages }) => (messages.length === 1 ? call('pay') : 'Paid.'),
  temporal: { address: server.address },
  workerOptions: { maxConcurrentWorkflowTaskPolls: 2, maxConcurrentActivityTaskPolls: 2 },
});
afterAll(async () => {
  await env.close();
  await server.stop();
});

async function waitingForApproval() {
  const chat = await env.start();
  const turn = await chat.send('Pay');
  return { chat, turn, approval: (await env.waitForApprovals(chat))[0] };
}

test('waiters past the limit on long polls get their answers while the others go on waiting', async () => {
  const holders = await Promise.all(Array.from({ length: 4 }, waitingForApproval));
  const holder = await connect({ temporal: env.temporal });
  const held = holders.map(({ chat }) => collect(holder.conversations.get(chat.id).events()).catch(({ code }) => code));
  const late = await Promise.all(Array.from({ length: 6 }, waitingForApproval));
  const answers = late.map(async ({ turn }, n) =>
    n % 2 ? turn.result() : (await collect(turn.events())).at(-1).result,
  );
  for (const { approval } of late)
    await env.client.approvals.decide(approval.id, { verdict: 'approve', approver: finance() });
  expect((await Promise.all(answers)).map(({ text }) => text)).toEqual(late.map(() => 'Paid.'));
  await holder.close();
  expect(await Promise.all(held)).toEqual(holders.map(() => 'closed'));
});

test('a conversation that Temporal terminated for its size can be read', async () => {
  const { chat, turn } = await waitingForApproval();
  const handle = env.client.temporal.workflow.getHandle(chat.id);
  const flood = async () => {
    for (;;) await handle.signal('message', { content: 'x'.repeat(200_000), whenBusy: 'refuse' });
  };
  await expect(flood()).rejects.toThrow();
  expect((await handle.describe()).status.name).toBe('TERMINATED');
  expect(await turn.result()).toMatchObject({ status: 'failed', reason: 'terminated' });
  expect(await chat.transcript()).toHaveLength(3);
  expect(await collect(chat.audit())).toContainEqual(
    expect.objectContaining({ type: 'approval_settled', outcome: 'withdrawn' }),
  );
  await expect(chat.send('Hello?')).rejects.toMatchObject({ code: 'closed' });
});
