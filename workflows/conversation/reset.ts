import { takeForgottenWrites } from '../rules/resets.ts';
import type { State } from '../rules/state.ts';
import { activity, type Conversation, HEARTBEATING, localActivity, momentOf } from './steps.ts';

export async function recallWrites(state: State): Promise<void> {
  const { id: knownRun, since: knownSince } = state.run;
  const options = { ...HEARTBEATING, summary: 'Look for writes that the reset forgot' };
  const recalled = await activity('steadyhand.recall', { knownRun, knownSince }, options);
  takeForgottenWrites(momentOf(state), recalled);
}

const actualRunId = () => localActivity('steadyhand.runId', undefined, 'Check for a reset');

export const wasReset = async (state: State): Promise<boolean> => (await actualRunId()) !== state.run.id;

/** A reset applies an interrupt or a close again. No activity might follow to notice it, so this one is asked. */
export function checkForReset({ state, steps }: Conversation): Promise<void> {
  return steps.run(async () => {
    if ((await actualRunId()) !== state.run.id) await recallWrites(state);
  });
}
