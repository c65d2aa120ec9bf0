import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { SteadyhandError } from '../../contract/errors.ts';
import { explain, GRPC, grpcFailure, hasCode } from '../../temporal/failures.ts';
import type { TemporalAccess } from '../../temporal/queries.ts';

type HistoryPage = Awaited<ReturnType<TemporalAccess['client']['workflowService']['getWorkflowExecutionHistory']>>;
type HistoryEvent = NonNullable<NonNullable<HistoryPage['history']>['events']>[number];

/** `task`: the workflow ran, so its log may have grown. `turn`: a turn may have ended. */
export type Change = 'task' | 'turn';

interface Position {
  runId?: string;
  token?: Uint8Array;
}

const RETRY_MS = 500;

/** A turn's end changes the search attributes, or is followed by the marker with which the next turn opens. */
const mayEndTurn = (event: HistoryEvent): boolean =>
  Boolean(event.upsertWorkflowSearchAttributesEventAttributes ?? event.markerRecordedEventAttributes);

/** Long-polls one conversation's history, only to wake those who then query it. That adds nothing to the history. */
export class Watcher {
  /** How often each change has been seen. Read a count before querying, and pass it to `waitForChange`. */
  readonly counts: Record<Change, number> = { task: 0, turn: 0 };
  /** The conversation has ended, so nothing more will change. */
  ended = false;
  /** How often a workflow reset has replaced the run. */
  resets = 0;
  users = 0;
  position: Position;
  #failure: unknown;
  #request: AbortController | undefined;
  readonly #waiters = new Set<() => void>();
  readonly #stop = new AbortController();

  constructor(temporal: TemporalAccess, id: string, position: Position) {
    this.position = position;
    this.#poll(temporal, id).catch((error: unknown) => this.stop(error));
  }

  stop(reason: unknown): void {
    this.#failure ??= reason;
    this.#stop.abort();
    this.#request?.abort();
    this.#notify();
  }

  /** Resolves when the count of a change has passed `seen`, or the conversation has ended. */
  async waitForChange(change: Change, seen: number, signal?: AbortSignal): Promise<void> {
    for (;;) {
      signal?.throwIfAborted();
      if (this.#failure) throw this.#failure;
      if (this.counts[change] > seen || this.ended) return;
      await new Promise<void>((resolve) => {
        const wake = () => {
          this.#waiters.delete(wake);
          signal?.removeEventListener('abort', wake);
          resolve();
        };
        this.#waiters.add(wake);
        signal?.addEventListener('abort', wake);
      });
    }
  }

  #notify(...changes: Change[]): void {
    for (const change of changes) this.counts[change]++;
    for (const wake of [...this.#waiters]) wake();
  }

  async #poll(temporal: TemporalAccess, id: string): Promise<void> {
    const { client, settings } = temporal;
    const { signal } = this.#stop;
    while (!this.ended && !signal.aborted) {
      const { runId, token } = this.position;
      try {
        const request = {
          namespace: settings.namespace,
          execution: { workflowId: id, runId },
          waitNewEvent: true,
          nextPageToken: token,
        };
        // The SDK never removes its listener from a signal, so each request gets one of its own.
        this.#request = new AbortController();
        const page = await client.withAbortSignal(this.#request.signal, () =>
          client.workflowService.getWorkflowExecutionHistory(request),
        );
        await this.#take(page, temporal, id);
      } catch (error) {
        signal.throwIfAborted();
        const explained = explain(error, settings, id);
        if (
          hasCode(explained, 'no_namespace', 'invalid_settings') ||
          (hasCode(explained, 'not_found') && !runId && !token)
        )
          throw explained;
        // Any other failure is temporary, or the position no longer exists. Starting the current run over is always safe.
        if (grpcFailure(error)?.code !== GRPC.unavailable) this.position = {};
        await sleep(RETRY_MS, undefined, { signal });
        this.#notify('task', 'turn');
      }
    }
  }

  async #take({ history, nextPageToken }: HistoryPage, temporal: TemporalAccess, id: string): Promise<void> {
    const events = history?.events ?? [];
    if (nextPageToken?.length) {
      this.position = { ...this.position, token: nextPageToken };
      if (events.some(mayEndTurn)) this.#notify('task', 'turn');
      else if (events.some((event) => event.workflowTaskCompletedEventAttributes)) this.#notify('task');
      return;
    }
    const last = events.at(-1);
    const next = last?.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
    if (next) {
      this.position = { runId: next };
    } else {
      // A reset starts another run, even after this one has completed.
      const { status, runId } = await temporal.client.workflow.getHandle(id).describe();
      this.position = { runId };
      this.ended = status.name !== 'RUNNING';
      if (!this.ended) this.resets++;
    }
    this.#notify('task', 'turn');
  }
}

/** Gives everyone who waits on one conversation the same watcher. */
export class Watchers {
  readonly #temporal: TemporalAccess;
  readonly #active = new Map<string, Watcher>();
  /** Where watching stopped, so that the next turn does not read the run from its start again. */
  readonly #positions = new LRUCache<string, Position>({ max: 5_000 });

  constructor(temporal: TemporalAccess) {
    this.#temporal = temporal;
  }

  acquire(id: string): { watcher: Watcher; release(): void } {
    const watcher = this.#active.get(id) ?? new Watcher(this.#temporal, id, this.#positions.get(id) ?? {});
    this.#active.set(id, watcher);
    watcher.users++;
    const release = () => {
      if (--watcher.users > 0) return;
      this.#active.delete(id);
      this.#positions.set(id, watcher.ended ? {} : watcher.position);
      watcher.stop(new Error('Nobody is watching.'));
    };
    return { watcher, release };
  }

  close(): void {
    const closed = new SteadyhandError('closed', 'The client was closed while this call waited.');
    for (const watcher of this.#active.values()) watcher.stop(closed);
  }
}
