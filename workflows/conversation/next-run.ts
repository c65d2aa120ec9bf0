import { allHandlersFinished, workflowInfo } from '@temporalio/workflow';
import { jsonBytes, SIZES } from '../../contract/sizes.ts';
import { detachSubAgent } from '../call/detached.ts';
import { tailStart } from '../rules/log.ts';
import { takeSegments } from '../rules/runs.ts';
import type { State } from '../rules/state.ts';
import { until } from '../sdk/until.ts';
import { recallWrites } from './reset.ts';
import { mayContinueAsNew, mustContinueAsNew } from './run-size.ts';
import { activity, type Conversation, HEARTBEATING } from './steps.ts';

const tailIsLarge = (state: State): boolean => jsonBytes(state.log.tail) > SIZES.inlineLogBytes;

/** Leaves a tail small enough to cross inline. It also checks for a reset, which the next run could not notice. */
async function seal(state: State): Promise<void> {
  const from = tailStart(state);
  const to = tailIsLarge(state) ? state.log.length : Math.max(from, state.context.from);
  const options = { ...HEARTBEATING, summary: 'Prepare to continue as new' };
  const { sealed, runId } = await activity('steadyhand.seal', { from, to, sealed: state.log.sealed }, options);
  if (runId !== state.run.id) await recallWrites(state);
  takeSegments(state, sealed, to);
}

/** Resolves when the conversation is to continue as new, with every step held and the state ready to carry. */
export async function readyForNextRun({ state, steps }: Conversation): Promise<void> {
  // Signals that change nothing, such as new tokens, fill a run too. So any task after the first counts.
  const { historyLength: atStart } = workflowInfo();
  const hasMoved = () => steps.finished > 0 || workflowInfo().historyLength > atStart;
  // A cancellation is a request to this run, so a conversation that is closing ends here if it can.
  const endsHere = () => state.closing !== undefined && !mustContinueAsNew(state);
  for (;;) {
    await until(() => steps.held || (hasMoved() && mayContinueAsNew(state, steps)));
    if (steps.inFlight > 0 && !steps.held && !mayContinueAsNew(state, steps)) continue;
    steps.held = true;
    // A sub-agent can be detached only once it has started. Otherwise the end of this run would cancel it.
    if (steps.starting > 0) await until(() => steps.starting === 0);
    for (const call of [...state.calls]) {
      if (call.phase.name === 'delegated' && call.phase.childId) await detachSubAgent(state, call, call.phase);
    }
    do await seal(state);
    while (tailIsLarge(state) && !endsHere());
    await until(allHandlersFinished);
    if (!endsHere()) return;
    steps.held = false;
  }
}
