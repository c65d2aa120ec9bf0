// Checks against the real Claude API what the scripted one only imitates. It needs a key, and costs a few cents.
import assert from 'node:assert/strict';
import { defineAgent, defineTool, SteadyhandError } from 'steadyhand';
import { connect } from 'steadyhand/client';
import { startDevServer } from 'steadyhand/testing';
import { createWorker } from 'steadyhand/worker';
import { z } from 'zod';

const model = process.env.STEADYHAND_LIVE_MODEL ?? 'claude-sonnet-5-6';
const ledger = [];
const tools = [
  defineTool({
    name: 'list_payees',
    description: "List the user's payees. Use before a transfer. Returns their names and ids.",
    inputSchema: z.object({}),
    effect: 'read',
    run: () => [{ id: 'payee_7', name: 'Oakwood Lettings' }],
  }),
  defineTool({
    name: 'transfer',
    description: 'Send money to a payee. Use at once when asked: the user confirms it separately. Returns a receipt.',
    inputSchema: z.object({ payeeId: z.string(), cents: z.int().positive() }),
    effect: 'write',
    approval: { by: 'user' },
    sources: { payeeId: ['list_payees'] },
    run: (input) => `Receipt R-${ledger.push(input)}`,
  }),
];
// Long enough for the prompt cache, which ignores short prefixes.
const system = `You are a bank's assistant. ${'Be brief, and use your tools. '.repeat(800)}`;
const agents = [
  defineAgent({ name: 'teller', model, system, tools, limits: { dollars: 1 } }),
  defineAgent({ name: 'sorter', model, output: z.object({ topic: z.enum(['cards', 'loans']) }) }),
];

const server = await startDevServer();
const temporal = { address: server.address, namespace: server.namespace, taskQueue: 'live', tls: false };
const client = await connect({ temporal });
const startWorker = async () => {
  const started = await createWorker({ agents, temporal });
  void started.run();
  return started;
};
const answered = (result) => {
  assert.equal(result.status, 'answered', result.detail);
  return result;
};
let worker;
try {
  worker = await startWorker();
  const user = { id: 'c-17' };
  const chat = await client.conversations.start({ agent: 'teller', user });
  const turn = await chat.send('Send $12.50 to Oakwood Lettings.');
  for await (const event of turn.events()) {
    if (event.type !== 'approval_requested') continue;
    await worker.shutdown();
    worker = await startWorker();
    await client.approvals.decide(event.approval.id, { verdict: 'approve', approver: user });
  }
  answered(await turn.result());
  assert.deepEqual(ledger, [{ payeeId: 'payee_7', cents: 1250 }]);
  console.log('ok: calls, an approval and a restart');

  const second = answered(await (await chat.send('What was the receipt number?')).result());
  assert.match(second.text, /R-1/);
  assert.ok(second.usage.cacheReadTokens > 0, 'The prompt cache was not read.');
  console.log('ok: a second turn, from the prompt cache');

  const sorted = answered(await client.conversations.ask({ agent: 'sorter', user, message: 'I lost my debit card.' }));
  assert.deepEqual(sorted.output, { topic: 'cards' });
  console.log('ok: typed output\n3 passed, 0 failed');
} catch (error) {
  console.error(error instanceof SteadyhandError ? error.message : error);
  process.exitCode = 1;
} finally {
  await Promise.all([worker?.shutdown(), client.close()]);
  await server.stop();
}
