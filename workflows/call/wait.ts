import { activity, type Conversation, HEARTBEATING, momentOf, orNothing } from '../conversation/steps.ts';
import type { Call, PhaseOf } from '../rules/call.ts';
import { isSteered } from '../rules/state.ts';
import { makeWay } from '../rules/steering.ts';
import { endWait, isWaiting, takeCancellation, takeCompletion } from '../rules/waits.ts';
import { until } from '../sdk/until.ts';
import { callInput, toolOptions } from './attempt.ts';

/** One timer, and no activity, however long the call waits. */
export async function awaitCompletion({ state }: Conversation, call: Call, at: number): Promise<void> {
  await until(() => !isWaiting(call) || !!call.stopped, { at, summary: `Wait for the completion of ${call.tool}` });
  endWait(momentOf(state), call);
}

export async function checkCompletion({ state, steps }: Conversation, call: Call): Promise<void> {
  const { result, error } = call.completions?.[0] ?? {};
  // The user can answer again, but nobody will send a job's result a second time.
  const retry = { maximumAttempts: call.plan.waitsFor ? 3 : 10 };
  const options = { ...HEARTBEATING, retry, summary: `Check the completion of ${call.tool}` };
  const start = () => activity('steadyhand.complete', { ...callInput(state, call), result, error }, options);
  const checked = await steps.run(start).catch(orNothing);
  takeCompletion(momentOf(state), call, checked);
  // An answer that is refused puts the call back in a steering message's way.
  if (isSteered(state)) makeWay(momentOf(state));
}

export async function cancelJob({ state, steps }: Conversation, call: Call, phase: PhaseOf<'cancelling'>) {
  const options = { ...toolOptions(call, `Cancel the job of ${call.tool}`), retry: { maximumAttempts: 3 } };
  const start = () => activity('steadyhand.cancel', { ...callInput(state, call), attempt: call.attempts }, options);
  const finding = await steps.run(start).catch(orNothing);
  takeCancellation(momentOf(state), call, phase, finding);
}
