export { buildWorkflowBundle } from './bundle.ts';
export { type PluginOptions, steadyhandPlugin } from './plugin.ts';
export { createWorker, type SteadyhandWorker, type WorkerOptions } from './worker.ts';
