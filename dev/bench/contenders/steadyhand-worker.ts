import Anthropic from '@anthropic-ai/sdk';
import { defineAgent, defineBudget, defineTool } from 'steadyhand';
import { sqlRecord } from 'steadyhand/record';
import { buildWorkflowBundle, createWorker } from 'steadyhand/worker';
import { z } from 'zod';
import { AGENT, readPage, TOOL } from './task.ts';
import { workerProcess } from './worker-process.ts';

const options = {
  ...TOOL,
  inputSchema: z.object({ round: z.number(), part: z.number(), bytes: z.number(), ms: z.number() }),
  effect: 'read',
  run: readPage,
} as const;
const budget = defineBudget({ name: 'pages', per: 'tenant', limit: 1e9, window: '24h' });
const metered = defineTool({ ...options, spends: [{ budget, amount: () => 1 }] });
const agents = [
  defineAgent({ ...AGENT, name: 'reader', tools: [defineTool(options)], limits: { rounds: 1000 } }),
  defineAgent({ ...AGENT, name: 'local', tools: [defineTool({ ...options, local: true })], limits: { rounds: 1000 } }),
  defineAgent({ ...AGENT, name: 'metered', tools: [metered], limits: { rounds: 1000 } }),
];

await workerProcess({
  bundle: buildWorkflowBundle,
  create: ({ address, taskQueue, modelUrl, bundlePath, recordUrl }) =>
    createWorker({
      agents,
      record: recordUrl !== undefined && sqlRecord({ url: recordUrl }),
      anthropic: new Anthropic({ baseURL: modelUrl, apiKey: 'scripted' }),
      temporal: { address, taskQueue, namespace: 'default', tls: false },
      workflowBundle: bundlePath,
    }),
});
