// A worker process for record-outage.test.ts. Its refunds are lines in the file that LEDGER names.
import { appendFileSync } from 'node:fs';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { agentTool, defineAgent, defineTool } from 'steadyhand';
import { createWorker } from 'steadyhand/worker';
import { z } from 'zod';

Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { filter: { core: 'ERROR' } } } });

const shared = { description: 'A tool.', inputSchema: z.object({ order: z.string() }) };
const pay = ({ order }) => appendFileSync(process.env.LEDGER, `${order}\n`);
const tools = [
  defineTool({ ...shared, name: 'credit', effect: 'write', run: pay }),
  defineTool({ ...shared, name: 'refund', effect: 'write', approval: { by: { role: 'finance' } }, run: pay }),
];
const model = 'claude-sonnet-5-6';
const clerk = defineAgent({ name: 'clerk', model, tools });

const worker = await createWorker({
  agents: [
    defineAgent({ name: 'shop', model, tools: [...tools, agentTool({ agent: clerk, description: 'A clerk.' })] }),
  ],
  temporal: JSON.parse(process.env.WORKER_TEMPORAL),
});
process.once('disconnect', () => process.exit());
process.send('ready');
await worker.run();
