import {
  ActivityFailure,
  type ActivityOptions,
  CancellationScope,
  isCancellation,
  patched,
  scheduleActivity,
  workflowInfo,
} from '@temporalio/workflow';
import type { Activities, AttemptInput, AttemptResult } from '../../contract/activities.ts';
import { HEARTBEAT_TIMEOUT_MS } from '../../contract/plans.ts';
import type { Call } from '../rules/call.ts';
import type { Moment, State } from '../rules/state.ts';
import { runLocally } from '../sdk/local-activity.ts';
import { until } from '../sdk/until.ts';

/** What the workflow's parts share. */
export interface Conversation {
  state: State;
  steps: Steps;
  started: WeakSet<Call>;
  localReads: { run(call: AttemptInput): Promise<AttemptResult | undefined> };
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

/** For a step whose failure is an outcome like any other. */
export function orNothing(error: unknown): undefined {
  if (error instanceof ActivityFailure || isCancellation(error)) return undefined;
  throw error;
}

/** For the runtime's own long activities, which heartbeat. */
export const HEARTBEATING = { startToCloseTimeout: 60 * 60_000, heartbeatTimeout: HEARTBEAT_TIMEOUT_MS } as const;

export const localActivity = <N extends Name>(name: N, input: Parameters<Activities[N]>[0], summary: string) =>
  runLocally<Result<N>>(name, input === undefined ? [] : [input], summary);

/**
 * Every activity and child workflow is a step. Between steps the state says everything, so a conversation can
 * continue as new whenever none is in flight but sub-agents: the next run picks each turn and call up from its state.
 */
export class Steps {
  inFlight = 0;
  /** Of those in flight, the steps that only wait for a sub-agent. */
  following = 0;
  /** Of those in flight, the steps that are starting a sub-agent. */
  starting = 0;
  finished = 0;
  /** No step starts while the conversation continues as new. */
  held = false;
  readonly #mayContinueAsNew: (steps: Steps) => boolean;
  readonly #cancellable = new Map<CancellationScope, () => boolean>();

  constructor(mayContinueAsNew: (steps: Steps) => boolean) {
    this.#mayContinueAsNew = mayContinueAsNew;
    void CancellationScope.nonCancellable(() => this.#keepCancelling());
  }

  async run<T>(start: () => Promise<T>, cancelWhen?: () => boolean): Promise<T> {
    // A run takes at least one step, so that the conversation gets on however small its runs are.
    if (this.finished > 0 && this.#mayContinueAsNew(this)) this.held = true;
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
