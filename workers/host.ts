import Anthropic from '@anthropic-ai/sdk';
import { msToNumber } from '@temporalio/common';
import { Runtime, type Worker, type WorkerOptions } from '@temporalio/worker';
import type { Host, ModelClients } from '../activities/host.ts';
import { ContextCache } from '../activities/model/context-cache.ts';
import { shareResolver } from '../activities/tools/shared-credentials.ts';
import { containStrayErrors } from '../activities/tools/stray-errors.ts';
import { SteadyhandError } from '../contract/errors.ts';
import { whyPauseMisses } from '../contract/pauses.ts';
import { HEARTBEAT_TIMEOUT_MS } from '../contract/plans.ts';
import { type Catalog, loadCatalog } from '../definitions/catalog.ts';
import { CONFIG_OPTIONS, type Config, defineConfig } from '../definitions/config.ts';
import { recordOrDefault } from '../record/sql-record.ts';
import { hasCode } from '../temporal/failures.ts';
import type { Head } from '../temporal/pauses/changes.ts';
import { PauseWatch } from '../temporal/pauses/watch.ts';
import { type ConnectionOptions, resolveSettings } from '../temporal/settings.ts';

export interface HostOptions extends Config, ConnectionOptions {
  /** Default: `new Anthropic()`. The Bedrock, Vertex and Foundry clients fit too, as does a function of the user. */
  anthropic?: ModelClients;
  /** Where `steadyhand.lock.json` is. Default: the working directory. */
  directory?: string;
}

export const HOST_OPTIONS = [...CONFIG_OPTIONS, 'temporal', 'encryptionKeys', 'tokenKeys', 'anthropic', 'directory'];

export async function defaultModelClient(): Promise<Anthropic> {
  const client = new Anthropic();
  // Building a request resolves the credentials, wherever the SDK finds them, and sends nothing to the API.
  await client.buildRequest({ method: 'post', path: '/v1/messages' }).catch((cause: unknown) => {
    const fix = 'Set ANTHROPIC_API_KEY, in the environment or in .env, or give createWorker an `anthropic` client.';
    throw new SteadyhandError('no_api_key', `There is no key for the Claude API. ${fix}`, { cause });
  });
  return client;
}

/** A missing driver or a newer format stops a worker. A database that is away must not. */
function unlessAway(error: unknown): void {
  if (!hasCode(error, 'no_record')) throw error;
  Runtime.instance().logger.warn('The record is away, and deliveries will wait for it', { problem: error.message });
}

function logPause({ id, tool, agent }: Head, catalog: Catalog): void {
  const { logger } = Runtime.instance();
  const problem = whyPauseMisses({ tool, agent }, [...catalog.agents.values()]);
  if (problem) logger.warn('A pause stops no call of this worker', { pauseId: id, problem });
  else logger.info('A pause is in force', { pauseId: id, tool, agent });
}

interface WorkerFacts {
  /** Those that the worker serves, if not all. */
  taskQueues?: string[];
  workerOptions?: Pick<WorkerOptions, 'maxHeartbeatThrottleInterval'>;
}

/** Temporal's worker never holds a heartbeat back for more than four fifths of its timeout. */
const throttleOf = ({ workerOptions }: WorkerFacts): number =>
  Math.min(msToNumber(workerOptions?.maxHeartbeatThrottleInterval ?? 0), HEARTBEAT_TIMEOUT_MS * 0.8);

export async function createHost(options: HostOptions & WorkerFacts): Promise<Host> {
  const config = defineConfig(
    Object.fromEntries(CONFIG_OPTIONS.map((key) => [key, options[key]])) as unknown as Config,
  );
  const settings = resolveSettings(options, 'worker');
  // Requests to the model never reach a worker that serves only tools' queues.
  const needsKey = options.taskQueues?.includes(settings.taskQueue) ?? true;
  containStrayErrors();
  const anthropic = options.anthropic ?? (needsKey ? await defaultModelClient() : new Anthropic());
  const record = recordOrDefault(config.record);
  await record?.check().catch(unlessAway);
  const catalog = await loadCatalog(config.agents, options.directory ?? process.cwd());
  return {
    config: { ...config, credentials: config.credentials && shareResolver(config.credentials) },
    settings,
    anthropic,
    catalog,
    record,
    contexts: new ContextCache(),
    heartbeatThrottleMs: throttleOf(options),
    pauses: new PauseWatch((pause) => logPause(pause, catalog)),
  };
}

/** Keeps the host's pauses current, and its record open, for as long as its workers run. */
export async function watchingPauses<T>(host: Host, worker: Worker | undefined, running: Promise<T>): Promise<T> {
  const client = worker?.client;
  if (client) host.pauses.start({ client, settings: host.settings });
  return running.finally(() => {
    // A record that was given may be in use elsewhere.
    if (!host.config.record) void host.record?.close().catch(() => undefined);
    return host.pauses.stop();
  });
}
