import { AsyncLocalStorage } from 'node:async_hooks';
import type Anthropic from '@anthropic-ai/sdk';
import { activityInfo, getClient } from '@temporalio/activity';
import type { Problem } from '../contract/conversations.ts';
import type { RecordStore } from '../contract/record.ts';
import type { User } from '../contract/user.ts';
import type { Catalog } from '../definitions/catalog.ts';
import type { Config } from '../definitions/config.ts';
import type { PauseWatch } from '../temporal/pauses/watch.ts';
import type { TemporalAccess } from '../temporal/queries.ts';
import type { Settings } from '../temporal/settings.ts';
import type { ContextCache } from './model/context-cache.ts';

/** Anthropic's own client, or its Bedrock, Vertex or Foundry client. */
export interface ModelClient {
  beta: { messages: Pick<Anthropic['beta']['messages'], 'stream'> };
}

/** One client for everybody, or a function that is asked for the user's before each request. */
export type ModelClients = ModelClient | ((user: User) => ModelClient | undefined | Promise<ModelClient | undefined>);

/** What a worker gives its activities. */
export interface Host {
  config: Config;
  catalog: Catalog;
  anthropic: ModelClients;
  settings: Settings;
  contexts: ContextCache;
  pauses: PauseWatch;
  record?: RecordStore;
  /** The worker sends an activity's heartbeats at most this often. */
  heartbeatThrottleMs?: number;
}

export const temporalOf = ({ settings }: Host): TemporalAccess => ({ client: getClient(), settings });

interface Run {
  id: string;
  runId: string;
}

const represented = new AsyncLocalStorage<Run>();

/** For an activity of another workflow that works on a conversation's call. */
export const onBehalfOf = <T>(run: Run, work: () => T): T => represented.run(run, work);

/** The workflow run that scheduled this activity, or that it works on behalf of. */
export function currentRun(): Run {
  const run = represented.getStore();
  if (run) return run;
  const execution = activityInfo().workflowExecution;
  if (!execution) throw new Error("Steadyhand's activities run only within a conversation.");
  return { id: execution.workflowId, runId: execution.runId };
}

export const modelTaskQueue = (taskQueue: string): string => `${taskQueue}-model`;

export const unknownAgent = ({ catalog }: Host, name: string): Problem => ({
  reason: 'unknown_agent',
  detail: `The worker has no agent ${JSON.stringify(name)}. Use one of: ${[...catalog.agents.keys()].join(', ')}; or add it to the config.`,
});
