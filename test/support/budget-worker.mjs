// A worker process for budget-race.test.ts. Its tool asks the test, which plays the backend.
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { defineAgent, defineBudget, defineTool, ToolError } from 'steadyhand';
import { createWorker } from 'steadyhand/worker';
import { z } from 'zod';

Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { filter: { core: 'ERROR' } } } });

const { temporal, backendUrl, limit } = JSON.parse(process.argv[2]);

async function ask(action, { cents }, { idempotencyKey: key, signal }) {
  const query = new URLSearchParams({ cents, key, pid: process.pid });
  const response = await fetch(`${backendUrl}/${action}?${query}`, { method: 'POST', signal });
  if (response.status === 402) throw new ToolError('The bank declined it.');
  return response.json();
}

const pay = defineTool({
  name: 'pay',
  description: 'Pays.',
  inputSchema: z.object({ cents: z.int() }),
  effect: 'write',
  timeout: '10s',
  settleTime: 100,
  retry: { initialInterval: 100 },
  spends: [
    { budget: defineBudget({ name: 'payouts', per: 'tenant', limit, window: '24h' }), amount: ({ cents }) => cents },
  ],
  run: (input, context) => ask('pay', input, context),
  reconcile: (input, context) => ask('look-up', input, context),
});

const worker = await createWorker({
  agents: [defineAgent({ name: 'clerk', model: 'claude-sonnet-5-6', tools: [pay], retry: { initialInterval: 100 } })],
  temporal,
});
const running = worker.run();
process.once('disconnect', () => process.exit());
process.send('ready');
await running;
