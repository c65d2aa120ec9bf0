import { setTimeout as sleep } from 'node:timers/promises';
import type { WorkflowExecutionDescription } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import { SteadyhandError } from '../../contract/errors.ts';
import { explain, GRPC, grpcFailure, hasCode } from '../../temporal/failures.ts';
import { type HistoryEvent, isOpen, stuckError } from '../../temporal/history.ts';
import { request, type TemporalAccess } from '../../temporal/queries.ts';
import { ownBackoff } from '../../temporal/requests.ts';
import { warn } from '../warn.ts';
import { backoffMs } from './retry.ts';
import { mayEndTurn, type TurnSigns } from './turn-ends.ts';

type HistoryPage = Awaited<ReturnType<TemporalAccess['client']['workflowService']['getWorkflowExecutionHistory']>>;

/** `task`: the workflow ran, so its log may have grown. `turn`: a turn may have ended. */
export type Change = 'task' | 'turn';

interface Position extends TurnSigns {
  runId?: string;
  token?: Uint8Array;
  /** The latest workflow task failed. History shows only the first failure of a task. */
  taskFailed?: boolean;
}

const RETRY_MS = 500;
/** From this attempt at a workflow task on, Temporal refuses queries too. */
const STUCK_FROM_ATTEMPT = 3;
const START_TO_CLOSE = 1;

const failsTask = (event: HistoryEvent): boolean =>
  Boolean(event.workflowTaskFailedEventAttributes) ||
  event.workflowTaskTimedOutEventAttributes?.timeoutType === START_TO_CLOSE;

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
  #stuck: SteadyhandError | undefined;
  #checkingTask = false;
  /** The run and the length of its history, when the server was last asked without a long poll. */
  #described = '';
  readonly #stuckListeners = new Set<(error: SteadyhandError) => void>();
  #request: AbortController | undefined;
  readonly #waiters = new Set<() => void>();
  readonly #stop = new AbortController();

  constructor(temporal: TemporalAccess, id: string, position: Position) {
    this.position = position;
    this.#poll(temporal, id).catch((error: unknown) => this.stop(error));
    void this.#checkFailedTask(temporal, id);
  }

  /** Calls the listener each time the workflow task begins to fail again and again, and now if it does so now. */
  onStuck(listener: (error: SteadyhandError) => void, until: AbortSignal): void {
    this.#stuckListeners.add(listener);
    until.addEventListener('abort', () => this.#stuckListeners.delete(listener), { once: true });
    if (this.#stuck) listener(this.#stuck);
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
    for (let refusals = 0; !this.ended && !signal.aborted; ) {
      const { runId, token } = this.position;
      try {
        const poll = {
          namespace: settings.namespace,
          execution: { workflowId: id, runId },
          waitNewEvent: true,
          nextPageToken: token,
        };
        // The SDK never removes its listener from a signal, so each request gets one of its own.
        this.#request = new AbortController();
        const page = await client.withAbortSignal(this.#request.signal, () =>
          ownBackoff.run(true, () => client.workflowService.getWorkflowExecutionHistory(poll)),
        );
        refusals = 0;
        await this.#take(page, temporal, id);
      } catch (error) {
        signal.throwIfAborted();
        const explained = explain(error, settings, id);
        if (
          hasCode(explained, 'no_namespace', 'invalid_settings') ||
          (hasCode(explained, 'not_found') && !runId && !token)
        )
          throw explained;
        if (hasCode(explained, 'overloaded')) {
          // The namespace has no room for another long poll. Until it has, plain requests show what changes.
          await sleep(backoffMs(refusals++), undefined, { signal });
          await this.#describe(temporal, id).then(
            (described) => this.#takeDescription(described),
            () => undefined,
          );
          continue;
        }
        // Any other failure is temporary, or the position no longer exists. Starting the current run over is always safe.
        if (grpcFailure(error)?.code !== GRPC.unavailable) this.position = {};
        await sleep(RETRY_MS, undefined, { signal });
        this.#notify('task', 'turn');
      }
    }
  }

  async #describe(temporal: TemporalAccess, id: string): Promise<WorkflowExecutionDescription> {
    const described = await request(temporal, id, () => temporal.client.workflow.getHandle(id).describe());
    if ((described.raw.pendingWorkflowTask?.attempt ?? 0) < STUCK_FROM_ATTEMPT) {
      this.#stuck = undefined;
    } else if (!this.#stuck) {
      const error = await stuckError(temporal, { id });
      this.#stuck = error;
      warn(error.message);
      for (const listener of [...this.#stuckListeners]) listener(error);
    }
    return described;
  }

  async #checkFailedTask(temporal: TemporalAccess, id: string): Promise<void> {
    if (this.#checkingTask) return;
    this.#checkingTask = true;
    const { signal } = this.#stop;
    for (let checks = 0; this.position.taskFailed && !this.#stuck && !signal.aborted; checks++) {
      await sleep(backoffMs(checks), undefined, { signal })
        .then(() => this.#describe(temporal, id))
        // The long poll reports a failure that lasts.
        .catch(() => undefined);
    }
    this.#checkingTask = false;
  }

  #takeDescription({ runId, historyLength, status }: WorkflowExecutionDescription): void {
    if (this.#described === `${runId}/${historyLength}`) return;
    // Whether a reset or continue-as-new began the run cannot be told from here, so viewers are made to check.
    if (runId !== this.position.runId) {
      this.position = { runId };
      this.resets++;
    }
    this.#described = `${runId}/${historyLength}`;
    this.ended = !isOpen({ status });
    this.#notify('task', 'turn');
  }

  async #take({ history, nextPageToken }: HistoryPage, temporal: TemporalAccess, id: string): Promise<void> {
    const events = history?.events ?? [];
    if (nextPageToken?.length) {
      const lastTask = events.findLast((event) => failsTask(event) || event.workflowTaskCompletedEventAttributes);
      const taskFailed = lastTask ? failsTask(lastTask) : this.position.taskFailed;
      this.position = { ...this.position, token: nextPageToken, taskFailed };
      if (events.some((event) => event.workflowTaskCompletedEventAttributes)) this.#stuck = undefined;
      void this.#checkFailedTask(temporal, id);
      if (events.filter((event) => mayEndTurn(this.position, event)).length > 0) this.#notify('task', 'turn');
      else if (events.some((event) => event.workflowTaskCompletedEventAttributes)) this.#notify('task');
      return;
    }
    this.#stuck = undefined;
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

  readonly #unwatched = new LRUCache<string, object>({ max: 5_000 });

  constructor(temporal: TemporalAccess) {
    this.#temporal = temporal;
  }

  /** Gives a test of whether the next watcher will still see all that happens from now on. */
  fromNow(id: string): () => boolean {
    const mark = this.#unwatched.get(id) ?? {};
    if (!this.#active.has(id)) this.#unwatched.set(id, mark);
    return () => this.#unwatched.get(id) === mark;
  }

  acquire(id: string): { watcher: Watcher; release(): void } {
    const watcher = this.#active.get(id) ?? new Watcher(this.#temporal, id, this.#positions.get(id) ?? {});
    this.#active.set(id, watcher);
    this.#unwatched.delete(id);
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
