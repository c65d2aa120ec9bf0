import { randomBytes, randomUUID } from 'node:crypto';
import type { ModelClient } from '../../activities/host.ts';
import { type Client, openClient } from '../../client/connect.ts';
import type { User } from '../../contract/user.ts';
import type { Config } from '../../definitions/config.ts';
import type { SteadyhandWorker, WorkerOptions } from '../../workers/worker.ts';
import type { AnySuite } from './suite.ts';

/** A busy machine must not look like a missing worker. */
const WORKER_WAIT_MS = 60_000;

/** What the trial that has the lane gives its worker. */
export interface Occupant {
  clientFor(user: User): Promise<ModelClient | undefined>;
  credentials: Config['credentials'];
}

/** A task queue with a worker and a client, for one trial at a time. Budgets belong to the queue. */
export interface Lane {
  client: Client;
  occupant?: Occupant;
  close(): Promise<void>;
}

export interface LaneOptions {
  /** The Temporal server's. */
  address: string;
  /** Where `steadyhand.lock.json` is. */
  directory: string;
  createWorker(options: WorkerOptions): Promise<SteadyhandWorker>;
}

export async function openLane(
  { config, backend }: AnySuite,
  { address, directory, createWorker }: LaneOptions,
): Promise<Lane> {
  const connection = {
    temporal: { address, namespace: 'default', taskQueue: `eval-${randomUUID()}`, tls: false },
    tokenKeys: `eval:${randomBytes(32).toString('base64')}`,
    record: false,
  } as const;
  let lane: Lane | undefined;
  const worker = await createWorker({
    ...config,
    ...connection,
    directory,
    // Nobody is paged about a trial's approvals.
    notify: undefined,
    anthropic: (user) => lane?.occupant?.clientFor(user),
    credentials:
      (backend?.credentials ?? config.credentials) &&
      ((request) => {
        const resolve = lane?.occupant?.credentials;
        if (!resolve) throw new Error('The trial has ended.');
        return resolve(request);
      }),
    workerOptions: { shutdownGraceTime: 0 },
  });
  // If the worker fails, the trial's requests say so.
  worker.run().catch(() => undefined);
  const client = await openClient(connection, () => WORKER_WAIT_MS).catch(async (error: unknown) => {
    await worker.shutdown();
    throw error;
  });
  lane = { client, close: () => client.close().finally(() => worker.shutdown()) };
  return lane;
}
