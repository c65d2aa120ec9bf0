import { ActivityFailure, isCancellation } from '@temporalio/workflow';
import { activity, type Conversation, momentOf } from '../conversation/steps.ts';
import { adoptPlan, takeMissingTerms } from '../rules/attempts.ts';
import type { Call } from '../rules/call.ts';
import { callInput, toolOptions } from './attempt.ts';

/** Plans the call again with its terms, which decide who must approve it. */
export async function lookUpTerms({ state, steps }: Conversation, call: Call): Promise<void> {
  const options = { ...toolOptions(call, `Look up the terms of ${call.tool}`), retry: call.plan.retry };
  const start = () => activity('steadyhand.terms', callInput(state, call), options);
  try {
    const plan = await steps.run(start, () => !!call.stopped);
    adoptPlan(momentOf(state), call, plan);
  } catch (error) {
    if (isCancellation(error)) return;
    if (!(error instanceof ActivityFailure)) throw error;
    takeMissingTerms(call);
  }
}
