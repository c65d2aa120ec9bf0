// A worker process for tenants.test.ts. Each tenant has its own model, key and API server.
import Anthropic from '@anthropic-ai/sdk';
import { defineAgent } from 'steadyhand';
import { createWorker } from 'steadyhand/worker';

const { temporal, tenants } = JSON.parse(process.env.TENANT_WORKER);

const concierge = defineAgent({
  name: 'concierge',
  model: ({ tenant }) => tenants[tenant].model,
  context: ({ user, now }) => `${user.id} at ${now.getTime()}, by worker ${process.pid}.`,
  thinking: { type: 'adaptive' },
  retry: { initialInterval: 100 },
});

function anthropic({ tenant }) {
  const { baseURL, apiKey } = tenants[tenant];
  if (!baseURL) throw new Error(`The key ${apiKey} has been revoked.`);
  return new Anthropic({ baseURL, apiKey });
}

const worker = await createWorker({ agents: [concierge], temporal, anthropic, eventsPerRun: 30 });
const running = worker.run();
process.once('disconnect', () => process.exit());
process.send('ready');
await running;
