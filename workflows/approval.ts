import { ActivityFailure, isCancellation } from '@temporalio/workflow';
import { callInput, toolOptions } from './attempt.ts';
import { expireApproval, remind, requestApproval } from './rules/approvals.ts';
import { finishEdit, judgeDecisions } from './rules/decisions.ts';
import type { Call, OpenApproval } from './rules/state.ts';
import { activity, type Conversation, HEARTBEATING } from './steps.ts';
import { until } from './waiting.ts';

function orNothing(error: unknown): undefined {
  if (error instanceof ActivityFailure || isCancellation(error)) return undefined;
  throw error;
}

/** A preview that fails is left out: approvers still see the exact arguments. */
async function request({ state, steps }: Conversation, call: Call): Promise<void> {
  const { gate } = call.plan;
  const options = { ...toolOptions(call, `Describe ${call.tool} for approvers`), retry: { maximumAttempts: 2 } };
  const describe = () => activity('steadyhand.preview', callInput(state, call), options);
  const preview = gate?.hasPreview
    ? await steps.run(describe, () => call.stopped === true).catch(orNothing)
    : undefined;
  if (gate && !call.stopped) requestApproval(state, call, gate, preview ?? undefined);
}

async function checkEdit({ state, steps }: Conversation, call: Call, { editing }: OpenApproval): Promise<void> {
  const decision = state.decisions.find(({ decisionId }) => decisionId === editing);
  if (!decision) return;
  const options = { ...HEARTBEATING, retry: { maximumAttempts: 3 }, summary: `Check the edit of ${call.tool}` };
  const input = { ...callInput(state, call), input: decision.input };
  finishEdit(
    state,
    call,
    decision,
    await steps.run(() => activity('steadyhand.plan', input, options)).catch(orNothing),
  );
}

/** Asks for approval and waits until it is settled. Decisions themselves are judged as their signals arrive. */
export async function awaitApproval(conversation: Conversation, call: Call): Promise<void> {
  const { state } = conversation;
  if (!call.waiting) await request(conversation, call);
  for (let waiting = call.waiting; waiting; waiting = call.waiting) {
    const expiresAt = Date.parse(waiting.approval.expiresAt);
    const at = Math.min(expiresAt, waiting.remindAt ?? expiresAt);
    const summary = at < expiresAt ? `Remind approvers of ${call.tool}` : `Wait for approval of ${call.tool}`;
    if (await until(() => call.waiting?.editing !== undefined || !call.waiting, { at, summary })) {
      if (call.waiting) await checkEdit(conversation, call, waiting);
    } else if (at < expiresAt) {
      remind(state, call, waiting);
    } else {
      expireApproval(state, call);
    }
  }
  judgeDecisions(state);
}
