// A worker process for waking-kill.test.ts. It tells its parent of each job that it starts or cancels, and each payment.
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { askUser, clientTool, defineAgent, defineTool, followUp, handOff, waitFor, withdrawCall } from 'steadyhand';
import { createWorker } from 'steadyhand/worker';
import { z } from 'zod';

Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { filter: { core: 'ERROR' } } } });

const tell = (did, conversationId) => new Promise((sent) => process.send({ did, conversationId }, sent));
const write = (name, options) =>
  defineTool({ name, description: `The ${name} tool.`, inputSchema: z.looseObject({}), effect: 'write', ...options });

const tools = [
  write('job', {
    run: (wait, { conversationId }) => tell('start', conversationId).then(() => waitFor(wait)),
    cancel: (_, { conversationId }) => tell('cancel', conversationId).then(() => ({ status: 'not_applied' })),
  }),
  write('pay', {
    approval: { by: { role: 'finance', count: 2 } },
    run: (_, { conversationId }) => tell('pay', conversationId).then(() => 'Paid.'),
  }),
  askUser(),
  clientTool({ name: 'locate', description: 'Where.', inputSchema: z.object({}), resultSchema: z.string() }),
  followUp(),
  handOff({ to: { role: 'support' } }),
  withdrawCall(),
];

const worker = await createWorker({
  agents: [defineAgent({ name: 'clerk', model: 'claude-sonnet-5-6', tools })],
  eventsPerRun: 60,
  temporal: JSON.parse(process.env.WORKER_TEMPORAL),
  workerOptions: { stickyQueueScheduleToStartTimeout: '1s' },
});
process.once('disconnect', () => process.exit());
process.send('ready');
await worker.run();
