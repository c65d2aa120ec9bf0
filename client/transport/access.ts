import type { WorkflowClient } from '@temporalio/client';
import type { LRUCache } from 'lru-cache';
import type { Broadcast } from '../../contract/drafts.ts';
import type { RecordStore } from '../../contract/record.ts';
import type { TemporalAccess } from '../../temporal/queries.ts';
import type { Watchers } from './watcher.ts';

/** A client's access to Temporal, with what its waiting calls share. */
export interface ClientAccess extends TemporalAccess {
  watchers: Watchers;
  /** Brings partial text from workers that do not put it in heartbeats. */
  broadcast?: Broadcast;
  record?: RecordStore;
  /** The ids that were lately seen to be conversations on this client's task queue. */
  ownIds: LRUCache<string, true>;
  /** Its queries are rejected if the run was cancelled or terminated, which tells that without another request. */
  rejectingIfEnded: WorkflowClient;
  /** Aborts when the client closes. */
  closed: AbortSignal;
  /** How long to wait for a worker's answer in a call that can do without one. */
  workerWaitMs(): number;
}
