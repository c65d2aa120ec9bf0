import { NativeConnection, type WorkerOptions as TemporalWorkerOptions, Worker } from '@temporalio/worker';
import { type Host, modelTaskQueue } from '../activities/host.ts';
import { createActivities } from '../activities/index.ts';
import { Checks } from '../definitions/checks.ts';
import { noServer } from '../temporal/failures.ts';
import { loadBundle } from './bundle.ts';
import { createHost, HOST_OPTIONS, type HostOptions, watchingPauses } from './host.ts';
import { ensureSearchAttributes } from './search-attributes.ts';
import { sinks } from './sinks.ts';

type Managed =
  'connection' | 'namespace' | 'taskQueue' | 'activities' | 'dataConverter' | 'workflowsPath' | 'workflowBundle';

/** A config, with how to connect and what to serve. */
export interface WorkerOptions extends HostOptions {
  /** The file that `steadyhand bundle` wrote. Default: `STEADYHAND_WORKFLOW_BUNDLE`, or bundle at start. */
  workflowBundle?: string;
  /** Serve only these task queues. Default: the conversations' queue and every tool's own. */
  taskQueues?: string[];
  /** Turns Temporal's worker versioning on. Open conversations move to the deployment's current version. */
  version?: { deploymentName: string; buildId: string };
  /** Passed on to Temporal's `Worker.create`. */
  workerOptions?: Omit<TemporalWorkerOptions, Managed>;
}

/** What `createWorker` gives. It takes no work until `run()`. */
export interface SteadyhandWorker {
  /** The task queues that it serves. */
  readonly taskQueues: string[];
  /** Resolves once the worker has shut down, by `shutdown()`, SIGINT or SIGTERM. */
  run(): Promise<void>;
  /** Stops taking work, and resolves when what is in flight has ended. Writes are never cut short. */
  shutdown(): Promise<void>;
}

/** @internal */
export interface OpenedWorker extends SteadyhandWorker {
  /** Resolves once the worker knows every pause that is stored. */
  refreshPauses(): Promise<void>;
}

export const WORKER_DEFAULTS = {
  // After a worker dies, its conversations wait this long before another takes them up.
  stickyQueueScheduleToStartTimeout: '1s',
  // Partial text is delivered by heartbeats.
  maxHeartbeatThrottleInterval: '100ms',
  // Requests to the model and reads get this long at shutdown, and are then left to another worker.
  shutdownGraceTime: '10s',
  // Idle conversations fill any cache. This size holds those at work on 100 activity slots, and keeps a worker under 700 MB.
  maxCachedWorkflows: 250,
} as const satisfies Partial<TemporalWorkerOptions>;

function queuesOf({ settings, catalog }: Host, options: WorkerOptions): string[] {
  const toolQueues = [...catalog.agents.values()].flatMap((agent) =>
    agent.tools.flatMap((tool) => tool.taskQueue ?? []),
  );
  const known = [...new Set([settings.taskQueue, ...toolQueues])];
  const { taskQueues = known } = options;
  if (taskQueues.length === 0 || taskQueues.some((queue) => !known.includes(queue))) {
    new Checks('createWorker').fail(`has invalid taskQueues. Choose at least one of: ${known.join(', ')}.`);
  }
  return [...new Set(taskQueues)];
}

async function createTemporalWorkers(
  host: Host,
  connection: NativeConnection,
  options: WorkerOptions,
): Promise<Worker[]> {
  const { namespace, taskQueue: main, dataConverter } = host.settings;
  const { modelCallsPerSecond } = host.config;
  const { version } = options;
  const shared = {
    ...WORKER_DEFAULTS,
    // A pinned conversation would keep its old approval rules, and its old workers, for as long as it lives.
    workerDeploymentOptions: version && {
      version,
      useWorkerVersioning: true as const,
      defaultVersioningBehavior: 'AUTO_UPGRADE' as const,
    },
    ...options.workerOptions,
    connection,
    namespace,
    dataConverter,
    activities: createActivities(host),
    sinks: { ...options.workerOptions?.sinks, ...sinks },
  };
  const workers: Worker[] = [];
  for (const taskQueue of queuesOf(host, options)) {
    if (taskQueue !== main) {
      workers.push(await Worker.create({ ...shared, taskQueue }));
      continue;
    }
    const bundlePath = options.workflowBundle ?? process.env.STEADYHAND_WORKFLOW_BUNDLE;
    // Encryption needs nothing in the bundle: the workflow's own failures are fixed sentences.
    const workflowBundle = await loadBundle(bundlePath, options.temporal?.dataConverter);
    workers.push(await Worker.create({ ...shared, taskQueue, workflowBundle }));
    if (modelCallsPerSecond === undefined) continue;
    // The server enforces a rate for a whole task queue, so requests to the model get one of their own.
    const limited = { taskQueue: modelTaskQueue(main), maxTaskQueueActivitiesPerSecond: modelCallsPerSecond };
    workers.push(await Worker.create({ ...shared, ...limited }));
  }
  return workers;
}

/** Makes a worker for a config's agents. It fails at once, with the fix, if it could not do its work. */
export function createWorker(options: WorkerOptions): Promise<SteadyhandWorker> {
  return openWorker(options);
}

/** @internal */
export async function openWorker(options: WorkerOptions): Promise<OpenedWorker> {
  new Checks('createWorker').keys(options, [
    ...HOST_OPTIONS,
    'workflowBundle',
    'taskQueues',
    'version',
    'workerOptions',
  ]);
  const host = await createHost(options);
  const taskQueues = queuesOf(host, options);
  const connection = await NativeConnection.connect(host.settings.connection).catch((cause: unknown) => {
    throw noServer(host.settings, cause);
  });
  const release = () => Promise.allSettled([host.catalog.close(), connection.close()]);
  const workers = await ensureSearchAttributes(connection, host.settings)
    .then(() => createTemporalWorkers(host, connection, options))
    .catch(async (error: unknown) => {
      await release();
      throw error;
    });

  const stop = () => {
    for (const worker of workers) if (worker.getState() === 'RUNNING') worker.shutdown();
  };
  let running: Promise<void> | undefined;
  const run = () => {
    running ??= (async () => {
      const runs = Promise.allSettled(workers.map((worker) => worker.run().finally(stop)));
      const ends = await watchingPauses(host, workers[0], runs);
      await release();
      for (const end of ends) if (end.status === 'rejected') throw end.reason;
    })();
    return running;
  };
  return {
    taskQueues,
    run,
    refreshPauses: () => host.pauses.refresh(),
    shutdown() {
      // Temporal's worker frees its resources only at the end of a run.
      const stopped = run();
      stop();
      return stopped.catch(() => undefined);
    },
  };
}
