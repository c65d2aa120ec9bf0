// One worker process. `Cluster` starts it and kills it.
import Anthropic from '@anthropic-ai/sdk';
import { sqlRecord } from 'steadyhand/record';
import { createWorker } from 'steadyhand/worker';
import { bankConfig } from './agents.ts';
import type { WorkerSettings } from './cluster.ts';

const die = () => process.kill(process.pid, 'SIGKILL');
process.once('disconnect', die);
if (!process.connected) die();

const settings: WorkerSettings = JSON.parse(process.env.SOAK_WORKER ?? '');
const worker = await createWorker({
  ...bankConfig(settings),
  anthropic: new Anthropic({ baseURL: settings.modelUrl, apiKey: 'scripted' }),
  temporal: { address: settings.address, namespace: 'default', tls: false },
  record: settings.recordUrl !== undefined && sqlRecord({ url: settings.recordUrl }),
  encryptionKeys: settings.encryptionKeys,
  workflowBundle: settings.workflowBundle,
});
process.send?.('ready');
await worker.run();
