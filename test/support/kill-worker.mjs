// A worker process for kill.test.ts. Its tools call the backend in kill-backend.ts.
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { defineAgent, defineTool, ToolError } from 'steadyhand';
import { createWorker } from 'steadyhand/worker';
import { z } from 'zod';

Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { filter: { core: 'ERROR' } } } });

async function ask(action, { order }, { idempotencyKey, signal }) {
  const query = new URLSearchParams({ order, key: idempotencyKey });
  const response = await fetch(`${process.env.BACKEND_URL}/${action}?${query}`, { method: 'POST', signal });
  if (response.status === 409) throw new ToolError('An earlier request is still at work.', { retry: true });
  return response.json();
}

const tool = (name, effect, options = {}) =>
  defineTool({
    name,
    description: `The ${name} tool.`,
    inputSchema: z.object({ order: z.string() }),
    effect,
    timeout: '8s',
    retry: { maximumAttempts: 3, initialInterval: 100 },
    run: (input, context) => ask(effect, input, context),
    ...options,
  });

const reconciling = { reconcile: (input, context) => ask('look-up', input, context), settleTime: '1s' };
const lastAttempt = { retry: { maximumAttempts: 1 } };
const tools = [
  tool('read', 'read'),
  tool('idempotent', 'idempotent-write'),
  tool('idempotent_reconcile', 'idempotent-write', reconciling),
  tool('idempotent_last', 'idempotent-write', lastAttempt),
  tool('idempotent_last_reconcile', 'idempotent-write', { ...lastAttempt, ...reconciling }),
  tool('write', 'write'),
  tool('write_reconcile', 'write', reconciling),
  // With a long timeout, it is the missing heartbeats that give the death away.
  tool('slow_write', 'write', { timeout: '5 minutes' }),
  tool('slow_write_reconcile', 'write', { timeout: '5 minutes', ...reconciling }),
  tool('slow_read', 'read', { timeout: '5 minutes' }),
  tool('gated_write', 'write', { approval: { by: { role: 'finance' } } }),
];

const worker = await createWorker({
  agents: [defineAgent({ name: 'clerk', model: 'claude-sonnet-5-6', tools, retry: { initialInterval: 100 } })],
  temporal: JSON.parse(process.env.WORKER_TEMPORAL),
  workerOptions: { shutdownGraceTime: 100 },
});
const running = worker.run();
// No process.exit on the way out: the test is that a worker which has shut down lets its process end.
process.once('disconnect', () => worker.shutdown());
process.channel.unref();
process.send('ready');
await running;
