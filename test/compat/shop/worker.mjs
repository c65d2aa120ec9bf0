// A worker process. It reports each write to its parent, and never answers `reconcile`, so a doubt outlasts it.
import { once } from 'node:events';
import Anthropic from '@anthropic-ai/sdk';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { ToolError } from 'steadyhand';
import { createWorker } from 'steadyhand/worker';
import { shop } from './shop.mjs';

const logger = new DefaultLogger('ERROR', ({ message, meta }) => {
  if (message !== 'reconcile threw') console.error(message, meta);
});
Runtime.install({ logger, telemetryOptions: { logging: { filter: { core: 'ERROR' } } } });

const { temporal, modelUrl, eventsPerRun = 1 } = JSON.parse(process.argv[2]);
const stopping = once(process, 'disconnect');
async function reconcile({ order }) {
  process.send({ asked: order });
  await stopping;
  throw new ToolError('The worker is stopping.', { retry: true });
}

const worker = await createWorker({
  agents: [shop({ commit: (write) => process.send({ write }), reconcile })],
  eventsPerRun,
  temporal,
  anthropic: new Anthropic({ baseURL: modelUrl, apiKey: 'dummy' }),
});
process.send({ ready: true });
await Promise.all([worker.run(), stopping.then(worker.shutdown)]);
