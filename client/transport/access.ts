import type { TemporalAccess } from '../../temporal/queries.ts';
import type { Watchers } from './watcher.ts';

/** A client's access to Temporal, with what its waiting calls share. */
export interface ClientAccess extends TemporalAccess {
  watchers: Watchers;
  /** Aborts when the client closes. */
  closed: AbortSignal;
  /** How long to wait for a worker's answer in a call that can do without one. */
  workerWaitMs(): number;
}
