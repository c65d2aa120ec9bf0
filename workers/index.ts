export { buildWorkflowBundle } from './bundle.ts';
export { createWorker, type SteadyhandWorker, type WorkerOptions } from './worker.ts';
