import { isCancellation } from '@temporalio/workflow';
import type { AttemptResult } from '../contract/activities.ts';
import { say } from '../contract/sentences.ts';
import { readFailure, startAttempt } from './attempt.ts';
import type { Call } from './rules/state.ts';
import type { Conversation } from './steps.ts';

/** Runs a read, with Temporal's retries. An interrupt cancels it. */
export async function attemptRead({ state, steps }: Conversation, call: Call): Promise<AttemptResult | undefined> {
  try {
    return await steps.run(
      () => startAttempt(state, call),
      () => call.stopped === true,
    );
  } catch (error) {
    const cancelled = isCancellation(error);
    call.attempts = cancelled ? 1 : call.plan.retry.maximumAttempts;
    if (!cancelled)
      call.refusal = { outcome: 'unavailable', content: say.unavailable(call.tool, readFailure(error).said) };
    return undefined;
  }
}
