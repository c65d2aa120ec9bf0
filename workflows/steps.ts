import {
  type ActivityOptions,
  CancellationScope,
  scheduleActivity,
  scheduleLocalActivity,
  workflowInfo,
} from '@temporalio/workflow';
import type { Activities } from '../contract/activities.ts';
import { HEARTBEAT_TIMEOUT_MS } from '../contract/plans.ts';
import type { State } from './rules/state.ts';
import { until } from './waiting.ts';

/** What the workflow's parts share. */
export interface Conversation {
  state: State;
  steps: Steps;
}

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

export function localActivity<N extends Name>(name: N, input: Parameters<Activities[N]>[0], summary: string) {
  return scheduleLocalActivity<Result<N>>(name, [input], { startToCloseTimeout: 15_000, summary });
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

  constructor(runIsFull: () => boolean) {
    this.#runIsFull = runIsFull;
  }

  async run<T>(start: () => Promise<T>, cancelWhen?: () => boolean): Promise<T> {
    // A run takes at least one step, so that the conversation gets on however small its runs are.
    if (this.inFlight === 0 && this.finished > 0 && this.#runIsFull()) this.held = true;
    while (this.held) await until(() => !this.held);
    this.inFlight++;
    let done = false;
    try {
      if (!cancelWhen) return await start();
      const scope = new CancellationScope();
      void until(() => done || cancelWhen()).then(() => done || scope.cancel());
      return await scope.run(start);
    } finally {
      done = true;
      this.inFlight--;
      this.finished++;
    }
  }
}
