import {
  CancellationScope,
  patched,
  scheduleLocalActivity,
  sleep,
  type WorkflowInternalsInterceptor,
} from '@temporalio/workflow';
import { getActivator } from '@temporalio/workflow/lib/global-attributes';
import type { Patch } from '../rules/patches.ts';
import { beginsTask } from './late-query.ts';

// If a local activity outlasts its task, the SDK forces another. A replay merges a task that sent no command with the
// next, and then sees the wrong time and history length. So each task starts a timer, which is cancelled when the
// activity ends, and reaches the history only if the activity outlasts that task.

/** For each workflow, how to start another timer beside each of its local activities. */
const inFlight = new WeakMap<object, Set<() => void>>();

export function runLocally<Result>(name: string, args: unknown[], summary: string): Promise<Result> {
  const timers = new CancellationScope();
  const startTimer = () => void timers.run(() => sleep('1 hour', { summary })).catch(() => undefined);
  const own = inFlight.get(getActivator()) ?? new Set();
  inFlight.set(getActivator(), own.add(startTimer));
  startTimer();
  return scheduleLocalActivity<Result>(name, args, { startToCloseTimeout: 15_000, summary }).finally(() => {
    own.delete(startTimer);
    timers.cancel();
  });
}

export const keepTasksApart = (): WorkflowInternalsInterceptor => ({
  activate(input, next) {
    const [startTimer] = inFlight.get(getActivator()) ?? [];
    if (startTimer && input.activation.jobs?.some(beginsTask) && patched('timer-in-every-task' satisfies Patch))
      startTimer();
    next(input);
  },
});
