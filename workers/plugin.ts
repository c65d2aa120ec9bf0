import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import {
  type BundleOptions,
  type BundlerPlugin,
  NativeConnection,
  Worker,
  type WorkerOptions,
  type WorkerPlugin,
} from '@temporalio/worker';
import { type Host, modelTaskQueue } from '../activities/host.ts';
import { createActivities } from '../activities/index.ts';
import { WORKFLOWS } from '../contract/names.ts';
import { Checks } from '../definitions/checks.ts';
import { encryptionKeysFrom, withEncryption } from '../temporal/settings.ts';
import { versionStamp, WORKFLOW_INTERCEPTORS, workflowModule } from './bundle.ts';
import { createHost, HOST_OPTIONS, type HostOptions, watchingPauses } from './host.ts';
import { ensureSearchAttributes } from './search-attributes.ts';
import { sinks } from './sinks.ts';
import { WORKER_DEFAULTS } from './worker.ts';

/** The connection, namespace, task queue and data converter are the worker's own. */
export type PluginOptions = Omit<HostOptions, 'temporal'>;

const checks: Checks = new Checks('steadyhandPlugin');

/** A module, given inline so that nothing is written to disk, that exports the application's workflows and ours. */
function withOurWorkflows(bundler: BundleOptions): string {
  const code = [
    `const { ${Object.values(WORKFLOWS)} } = require(${JSON.stringify(workflowModule('index'))});`,
    `const steadyhandBundle = ${JSON.stringify(versionStamp(bundler))};`,
    `module.exports = { ...require(${JSON.stringify(resolve(bundler.workflowsPath))}), ${Object.values(WORKFLOWS)}, steadyhandBundle };`,
  ].join('\n');
  // Webpack reads this type as CommonJS, which passes on a default export too.
  return `data:application/node;base64,${Buffer.from(code).toString('base64')}`;
}

type WebpackHook = NonNullable<BundleOptions['webpackConfigHook']>;

/** Temporal's entry file imports one module of workflows, which must be a file. This points that import at both. */
function addOurWorkflows(bundler: BundleOptions): WebpackHook {
  const { workflowsPath, webpackConfigHook = (config) => config } = bundler;
  return (config) => {
    const entries: unknown[] = [config.entry].flat();
    config.plugins = [
      ...(config.plugins ?? []),
      (compiler) =>
        compiler.hooks.normalModuleFactory.tap('steadyhand', (factory) =>
          factory.hooks.beforeResolve.tap('steadyhand', (module) => {
            if (module.request !== workflowsPath || !entries.includes(module.contextInfo.issuer)) return;
            module.request = withOurWorkflows(bundler);
          }),
        ),
    ];
    return webpackConfigHook(config);
  };
}

async function checkWorker(worker: WorkerOptions): Promise<void> {
  const { workflowsPath, workflowBundle: bundle, activities = {}, dataConverter = {} } = worker;
  const taken = Object.keys(activities).find((name) => name.startsWith('steadyhand.'));
  if (taken) checks.fail(`found the activity "${taken}" on the worker. Add the plugin once, with all of your agents.`);
  if (!bundle) {
    // With only our workflows, the worker would take workflow tasks that are meant for the application's other workers.
    if (!workflowsPath) checks.fail('is for a worker that has workflows. For one that has none, use createWorker.');
    return;
  }
  const code = 'code' in bundle ? bundle.code : await readFile(bundle.codePath, 'utf8');
  if (code.includes(versionStamp(dataConverter))) return;
  checks.fail(
    'was not in the build of this workflowBundle, or other versions or converters were. Build it again with bundleWorkflowCode({ workflowsPath, plugins: [plugin] }).',
  );
}

async function registerSearchAttributes({ connection: given }: WorkerOptions, { settings }: Host): Promise<void> {
  // A worker that is given no connection makes this same default one.
  const connection = given ?? (await NativeConnection.connect());
  try {
    await ensureSearchAttributes(connection, settings);
  } finally {
    if (!given) await connection.close();
  }
}

/** Activity workers for the tools that have task queues of their own, and for rate-limited requests to the model. */
function sideWorkers(host: Host, worker: WorkerOptions): WorkerOptions[] {
  const { connection } = worker;
  const { namespace, dataConverter, taskQueue: main } = host.settings;
  const { workflowModules: _modules, ...interceptors } = worker.interceptors ?? {};
  const shared = { ...WORKER_DEFAULTS, connection, namespace, dataConverter, interceptors };
  const tools = [...host.catalog.agents.values()].flatMap((agent) => agent.tools);
  const queues = [...new Set(tools.map((tool) => tool.taskQueue ?? main))].filter((queue) => queue !== main);
  const rate = host.config.modelCallsPerSecond;
  const model = rate === undefined ? [] : [{ taskQueue: modelTaskQueue(main), maxTaskQueueActivitiesPerSecond: rate }];
  return [...queues.map((taskQueue) => ({ taskQueue })), ...model].map((own) => ({
    ...shared,
    ...own,
    activities: createActivities(host),
  }));
}

/** Runs the side workers for as long as the main one runs. If any of them ends, all do. */
async function runTogether(main: Worker, running: Promise<void>, sides: WorkerOptions[]): Promise<void> {
  const workers = [main];
  let ended = false;
  const stop = () => {
    ended = true;
    for (const worker of workers) if (worker.getState() === 'RUNNING') worker.shutdown();
  };
  const runSide = async (options: WorkerOptions) => {
    const worker = await Worker.create(options);
    workers.push(worker);
    const run = worker.run();
    if (ended) stop();
    await run;
  };
  const ends = await Promise.allSettled([running, ...sides.map(runSide)].map((run) => run.finally(stop)));
  for (const end of ends) if (end.status === 'rejected') throw end.reason;
}

/**
 * Adds a config's agents to a Temporal worker that you already have. Give it to `bundleWorkflowCode` too, if you use
 * that.
 *
 * It adds Steadyhand's workflows, interceptor and activities, and registers its search attributes. It runs an activity
 * worker for each tool's own task queue and for `modelCallsPerSecond`, and closes MCP connections when the worker ends.
 */
export function steadyhandPlugin(options: PluginOptions): WorkerPlugin & BundlerPlugin {
  checks.keys(
    options,
    HOST_OPTIONS.filter((option) => option !== 'temporal'),
  );
  const configured = new Map<string, { host: Host; sides: WorkerOptions[] }>();
  const keyOf = ({ namespace = 'default', taskQueue }: Pick<WorkerOptions, 'namespace' | 'taskQueue'>) =>
    JSON.stringify([namespace, taskQueue]);
  return {
    name: 'steadyhand',

    configureBundler: (bundler: BundleOptions) => ({
      ...bundler,
      webpackConfigHook: addOurWorkflows(bundler),
      workflowInterceptorModules: [...(bundler.workflowInterceptorModules ?? []), WORKFLOW_INTERCEPTORS],
    }),

    async configureWorker(worker) {
      await checkWorker(worker);
      const { namespace = 'default', taskQueue, dataConverter } = worker;
      const host = await createHost({
        ...options,
        temporal: { namespace, taskQueue, dataConverter },
        workerOptions: worker,
      });
      await registerSearchAttributes(worker, host);
      configured.set(keyOf(worker), { host, sides: sideWorkers(host, worker) });
      return {
        ...worker,
        // Interrupts and partial text are delivered by heartbeats.
        maxHeartbeatThrottleInterval:
          worker.maxHeartbeatThrottleInterval ?? WORKER_DEFAULTS.maxHeartbeatThrottleInterval,
        // The application's converter, with encryption added if there are keys. A worker has one converter for all of its workflows.
        dataConverter: host.settings.dataConverter,
        sinks: { ...worker.sinks, ...sinks },
        activities: { ...worker.activities, ...createActivities(host) },
      };
    },

    configureReplayWorker(worker) {
      const keys = encryptionKeysFrom(options.encryptionKeys);
      const dataConverter = withEncryption(worker.dataConverter ?? {}, keys, 'worker');
      return { ...worker, dataConverter, sinks: { ...worker.sinks, ...sinks } };
    },

    async runWorker(worker, next) {
      const { host, sides = [] } = configured.get(keyOf(worker.options)) ?? {};
      const running = runTogether(worker, next(worker), sides);
      await (host ? watchingPauses(host, worker, running).finally(() => host.catalog.close()) : running);
    },
  };
}
