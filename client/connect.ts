import { setMaxListeners } from 'node:events';
import { Client as TemporalClient, WorkflowClient } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import { isRecord } from '../contract/content.ts';
import { SteadyhandError } from '../contract/errors.ts';
import { isRecordStore } from '../contract/record.ts';
import type { Config } from '../definitions/config.ts';
import { recordOrDefault } from '../record/sql-record.ts';
import { noWorker } from '../temporal/failures.ts';
import { lastPolledAt } from '../temporal/queries.ts';
import { type ConnectionOptions, resolveSettings } from '../temporal/settings.ts';
import { Approvals } from './approvals.ts';
import { Budgets } from './budgets.ts';
import { Calls } from './calls.ts';
import { Conversations } from './conversations.ts';
import { HandOffs } from './hand-offs.ts';
import { InboxReader } from './inbox/inbox-reader.ts';
import { checkOptions } from './options.ts';
import { Pauses } from './pauses.ts';
import { RecordReader } from './record.ts';
import type { ClientAccess } from './transport/access.ts';
import { openConnection } from './transport/grpc-connection.ts';
import { Watchers } from './transport/watcher.ts';
import { UnknownWrites } from './unknown-writes.ts';

/** What `connect` gives. It sees only the conversations on its own task queue. Close it when you are done. */
export interface Client<C extends Config = Config> {
  readonly conversations: Conversations<C>;
  readonly approvals: Approvals;
  readonly calls: Calls;
  readonly handOffs: HandOffs;
  readonly unknownWrites: UnknownWrites;
  readonly pauses: Pauses;
  readonly budgets: Budgets;
  readonly record: RecordReader;
  /** @internal */
  readonly inbox: InboxReader;
  /** Temporal's own client, on the same connection. */
  readonly temporal: TemporalClient;
  readonly taskQueue: string;
  /** Resolves if the server answers and a worker has lately polled the task queue. Otherwise it throws the fix. */
  checkHealth(): Promise<void>;
  close(): Promise<void>;
}

export type ClientOptions = ConnectionOptions & Pick<Config, 'record'>;

/** A worker's poll lasts a minute, and the server lists a dead worker for five. */
const POLLED_WITHIN_MS = 75_000;
export const WORKER_WAIT_MS = 5_000;
/** An id can be deleted, and then taken by another deployment. */
const OWN_IDS = { max: 10_000, ttl: 10 * 60_000 };
const TEMPORAL_OPTIONS = ['address', 'namespace', 'taskQueue', 'apiKey', 'tls', 'dataConverter'];

async function checkHealth(temporal: ClientAccess): Promise<void> {
  if (Date.now() - (await lastPolledAt(temporal)) > POLLED_WITHIN_MS) throw noWorker(temporal.settings);
}

/** Connects to Temporal. `connect<typeof config>()` types the agents' names and outputs. */
export async function connect<C extends Config = Config>(options: ClientOptions = {}): Promise<Client<C>> {
  // A worker's options may be passed whole.
  if (!isRecord(options) || !('agents' in options))
    checkOptions('connect()', options, ['temporal', 'encryptionKeys', 'tokenKeys', 'record']);
  const { temporal = {} }: ConnectionOptions = options;
  checkOptions('connect({ temporal })', temporal, TEMPORAL_OPTIONS);
  const { record }: ClientOptions = options;
  if (record !== undefined && record !== false && !isRecordStore(record)) {
    const message = "connect(): record must be made by sqlRecord({ url }) from 'steadyhand/record'.";
    throw new SteadyhandError('invalid_argument', message);
  }
  return openClient(options, () => WORKER_WAIT_MS);
}

/** @internal */
export async function openClient<C extends Config>(
  options: ClientOptions,
  workerWaitMs: () => number,
  afterPauseChange?: () => Promise<void>,
): Promise<Client<C>> {
  const settings = resolveSettings(options);
  const { namespace, dataConverter, taskQueue } = settings;
  const record = recordOrDefault(options.record);
  const { connection, isConnected, close } = await openConnection(settings);
  const client = new TemporalClient({ connection, namespace, dataConverter });
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const temporal: ClientAccess = {
    client,
    settings,
    isConnected,
    watchers: new Watchers({ client, settings, isConnected }),
    broadcast: record?.broadcast,
    ownIds: new LRUCache(OWN_IDS),
    rejectingIfEnded: new WorkflowClient({
      connection,
      namespace,
      dataConverter,
      queryRejectCondition: 'NOT_COMPLETED_CLEANLY',
    }),
    closed: closing.signal,
    workerWaitMs,
    record,
  };
  return {
    conversations: new Conversations(temporal),
    approvals: new Approvals(temporal),
    calls: new Calls(temporal),
    handOffs: new HandOffs(temporal),
    unknownWrites: new UnknownWrites(temporal),
    budgets: new Budgets(temporal),
    record: new RecordReader(record, temporal),
    inbox: new InboxReader(temporal),
    pauses: new Pauses(temporal, afterPauseChange),
    temporal: client,
    taskQueue,
    checkHealth: () => checkHealth(temporal),
    async close() {
      closing.abort(new SteadyhandError('closed', 'The client has been closed. Connect again.'));
      temporal.watchers.close();
      await close();
      // A record that was given may be in use elsewhere.
      if (!options.record) await record?.close();
    },
  };
}
