// A new run cannot wait for the children of the last, and Temporal asks those to cancel. So before a parent continues as
// new it detaches its sub-agents: each ignores that request and signals its end, and both sides check on the other by timer.
import { getExternalWorkflowHandle, upsertMemo } from '@temporalio/workflow';
import type { ConversationOutput } from '../../contract/conversations.ts';
import { DETACHED_MEMO, SIGNALS } from '../../contract/names.ts';
import { activity, type Conversation, momentOf } from '../conversation/steps.ts';
import { type Call, inPhase } from '../rules/call.ts';
import { close } from '../rules/interrupts.ts';
import type { State } from '../rules/state.ts';
import { beginCheck, type Delegated, detach, takeDetachment } from '../rules/sub-agents.ts';
import { until } from '../sdk/until.ts';

const QUICK = { startToCloseTimeout: 30_000 };

/** Waits grow with age, from ten seconds to an hour, so that days of them add little history. */
const nextCheck = (since: number): number => Date.now() + Math.min(Math.max(Date.now() - since, 10_000), 3_600_000);

/** Resolves to false if that workflow has ended. */
export const tell = (id: string, signal: string, ...args: unknown[]): Promise<boolean> =>
  getExternalWorkflowHandle(id)
    .signal(signal, ...args)
    .then(
      () => true,
      () => false,
    );

/** Viewers find a run's own children in its description. The memo adds the others. A new run does not inherit it. */
export function listDetached({ calls }: State): void {
  const detached = calls.map((call) => inPhase(call, 'delegated')).filter((phase) => phase?.detachedAt);
  upsertMemo({ [DETACHED_MEMO]: detached.map((phase) => phase?.childId) });
}

export async function detachSubAgent(state: State, call: Call, phase: Delegated): Promise<void> {
  const inheritance = detach(momentOf(state), call, phase);
  takeDetachment(phase, inheritance, await tell(phase.childId ?? '', SIGNALS.inherit, inheritance));
}

/** Resolves to nothing if the sub-agent ended without a result. */
export async function outputOfDetached(
  { steps }: Conversation,
  phase: Delegated,
): Promise<ConversationOutput | undefined> {
  for (;;) {
    // A sub-agent signals only once, and an outage can keep it open past the check that follows.
    const at = nextCheck(phase.endingAt ?? phase.detachedAt ?? Date.now());
    await until(() => phase.mayHaveEnded === true, { at, summary: 'Wait for the sub-agent' });
    const found = await steps.run(() => {
      beginCheck(phase);
      return activity('steadyhand.outputOf', phase.childId ?? '', { ...QUICK, summary: 'Check on the sub-agent' });
    });
    if (found !== 'running') return found.output;
  }
}

/** In a detached sub-agent: stops it once its parent has been terminated. */
export async function watchParent({ state, steps }: Conversation, parentId: string): Promise<never> {
  for (;;) {
    await until(() => state.parent?.detachedAt !== undefined && !state.closing);
    await until(() => false, { at: nextCheck(state.parent?.detachedAt ?? 0), summary: 'Wait to check on the parent' });
    const check = () => activity('steadyhand.isOpen', parentId, { ...QUICK, summary: 'Is the parent open?' });
    if (!(await steps.run(check))) close(momentOf(state), 'cancelled');
  }
}
