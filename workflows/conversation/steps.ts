import {
  type ActivityOptions,
  CancellationScope,
  patched,
  scheduleActivity,
  scheduleLocalActivity,
  sleep,
  workflowInfo,
} from '@temporalio/workflow';
import type { Activities } from '../../contract/activities.ts';
import { HEARTBEAT_TIMEOUT_MS } from '../../contract/plans.ts';
import type { Call } from '../rules/call.ts';
import type { Moment, State } from '../rules/state.ts';
import { until } from '../sdk/until.ts';

/** What the workflow's parts share. */
export interface Conversation {
  state: State;
  steps: Steps;
  started: WeakSet<Call>;
  /** Fails the workflow task for a bug in work that nobody awaits. */
  fail(error: unknown): void;
}

/** The workflow's clock, chance and patches, which replay the same, as arguments for a rule. */
export const momentOf = (state: State): Moment => ({ state, now: Date.now(), random: Math.random, patched });

type Name = keyof Activities;
type Result<N extends Name> = Awaited<ReturnType<Activities[N]>>;

export function activity<N extends Name>(name: N, input: Parameters<Activities[N]>[0], options: ActivityOptions) {
  return scheduleActivity<Result<N>>(name, input === undefined ? [] : [input], {
    ...options,
    priority: workflowInfo().priority,
  });
}

/** For the runtime's own long activities, which heartbeat. */
export const HEARTBEATING = { startToCloseTimeout: 60 * 60_000, heartbeatTimeout: HEARTBEAT_TIMEOUT_MS } as const;

/**
 * If a local activity outlasts its task, the SDK forces another. A replay merges the two unless the first sent a
 * command, and then sees the wrong time and history length. The timer is that command: it is sent only in that case.
 */
export function localActivity<N extends Name>(name: N, input: Parameters<Activities[N]>[0], summary: string) {
  const boundary = new CancellationScope();
  boundary.run(() => sleep('1 hour', { summary })).catch(() => undefined);
  return scheduleLocalActivity<Result<N>>(name, input === undefined ? [] : [input], {
    startToCloseTimeout: 15_000,
    summary,
  }).finally(() => boundary.cancel());
}

/**
 * Every activity and child workflow is a step. Between steps the state says everything, so a conversation can
 * continue as new whenever none is in flight: the next run picks each turn and call up from its state.
 */
export class Steps {
  inFlight = 0;
  finished = 0;
  /** No step starts while the conversation continues as new. */
  held = false;
  readonly #runIsFull: () => boolean;
  readonly #cancellable = new Map<CancellationScope, () => boolean>();

  constructor(runIsFull: () => boolean) {
    this.#runIsFull = runIsFull;
    void CancellationScope.nonCancellable(() => this.#keepCancelling());
  }

  async run<T>(start: () => Promise<T>, cancelWhen?: () => boolean): Promise<T> {
    // A run takes at least one step, so that the conversation gets on however small its runs are.
    if (this.inFlight === 0 && this.finished > 0 && this.#runIsFull()) this.held = true;
    while (this.held) await until(() => !this.held);
    this.inFlight++;
    const scope = cancelWhen && new CancellationScope();
    if (scope) this.#cancellable.set(scope, cancelWhen);
    try {
      return await (scope ? scope.run(start) : start());
    } finally {
      if (scope) this.#cancellable.delete(scope);
      this.inFlight--;
      this.finished++;
    }
  }

  /** One waiter serves all steps, because the SDK takes a stack trace for every promise in a workflow. */
  async #keepCancelling(): Promise<never> {
    const due = () => [...this.#cancellable].filter(([, cancelWhen]) => cancelWhen());
    for (;;) {
      await until(() => due().length > 0);
      for (const [scope] of due()) {
        this.#cancellable.delete(scope);
        scope.cancel();
      }
    }
  }
}
