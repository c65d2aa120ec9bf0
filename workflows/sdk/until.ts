import { condition } from '@temporalio/workflow';

/**
 * Waits for a test to hold, or until a deadline. The SDK tries conditions between the events of one task, so a test
 * that held may be false again by the time its waiter runs: this tries it again.
 */
export async function until(test: () => boolean, deadline?: { at: number; summary: string }): Promise<boolean> {
  while (!test()) {
    if (!deadline) await condition(test);
    else if (deadline.at <= Date.now()) return false;
    else if (!(await condition(test, deadline.at - Date.now(), { summary: deadline.summary }))) return test();
  }
  return true;
}

/** Runs `work` inside a condition that never holds, because each promise costs the SDK a stack trace. */
export const afterEveryChange = (work: () => undefined): Promise<never> =>
  until(() => work() ?? false) as Promise<never>;
