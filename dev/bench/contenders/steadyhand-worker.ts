import Anthropic from '@anthropic-ai/sdk';
import { defineAgent, defineTool } from 'steadyhand';
import { buildWorkflowBundle, createWorker } from 'steadyhand/worker';
import { z } from 'zod';
import { AGENT, readPage, TOOL } from './task.ts';
import { workerProcess } from './worker-process.ts';

const tool = defineTool({
  ...TOOL,
  inputSchema: z.object({ round: z.number(), part: z.number(), bytes: z.number(), ms: z.number() }),
  effect: 'read',
  run: readPage,
});
const agent = defineAgent({ ...AGENT, name: 'reader', tools: [tool], limits: { rounds: 1000 } });

await workerProcess({
  bundle: buildWorkflowBundle,
  create: ({ address, taskQueue, modelUrl, bundlePath }) =>
    createWorker({
      agents: [agent],
      anthropic: new Anthropic({ baseURL: modelUrl, apiKey: 'scripted' }),
      temporal: { address, taskQueue, namespace: 'default', tls: false },
      workflowBundle: bundlePath,
    }),
});
