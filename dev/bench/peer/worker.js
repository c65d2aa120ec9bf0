import { fileURLToPath } from 'node:url';
import { createAnthropic } from '@ai-sdk/anthropic';
import { AiSdkPlugin } from '@temporalio/ai-sdk';
import { bundleWorkflowCode, NativeConnection, Worker } from '@temporalio/worker';
import { readPage } from '../build/contenders/task.js';
import { workerProcess } from '../build/contenders/worker-process.js';

const workflowsPath = fileURLToPath(new URL('workflow.js', import.meta.url));
const pluginsFor = (modelUrl) => [
  new AiSdkPlugin({ modelProvider: createAnthropic({ baseURL: `${modelUrl}/v1`, apiKey: 'scripted' }) }),
];

await workerProcess({
  bundle: async () => (await bundleWorkflowCode({ workflowsPath, plugins: pluginsFor('http://127.0.0.1') })).code,
  create: async ({ address, taskQueue, modelUrl, bundlePath }) =>
    Worker.create({
      connection: await NativeConnection.connect({ address }),
      taskQueue,
      activities: { readPage },
      plugins: pluginsFor(modelUrl),
      workflowBundle: { codePath: bundlePath },
    }),
});
