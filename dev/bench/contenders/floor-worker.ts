import { fileURLToPath } from 'node:url';
import Anthropic from '@anthropic-ai/sdk';
import { bundleWorkflowCode, NativeConnection, Worker } from '@temporalio/worker';
import type { FloorActivities } from './floor-workflow.ts';
import { AGENT, readPage, TOOL } from './task.ts';
import { workerProcess } from './worker-process.ts';

const fields = ['round', 'part', 'bytes', 'ms'];
const properties = Object.fromEntries(fields.map((field) => [field, { type: 'number' }]));
const tools: Anthropic.Tool[] = [{ ...TOOL, input_schema: { type: 'object', properties, required: fields } }];
const workflowsPath = fileURLToPath(new URL('floor-workflow.js', import.meta.url));

await workerProcess({
  bundle: async () => (await bundleWorkflowCode({ workflowsPath })).code,
  async create({ address, taskQueue, modelUrl, bundlePath }) {
    const anthropic = new Anthropic({ baseURL: modelUrl, apiKey: 'scripted' });
    const { model, system, maxTokens } = AGENT;
    const activities: FloorActivities = {
      askModel: async (messages) =>
        (await anthropic.messages.create({ model, system, max_tokens: maxTokens, tools, messages })).content,
      readPage,
    };
    const connection = await NativeConnection.connect({ address });
    return Worker.create({ connection, taskQueue, activities, workflowBundle: { codePath: bundlePath } });
  },
});
