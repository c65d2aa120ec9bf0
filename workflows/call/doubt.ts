import { ActivityFailure } from '@temporalio/workflow';
import type { Finding } from '../../contract/activities.ts';
import { activity, type Conversation, momentOf } from '../conversation/steps.ts';
import { enterDoubt, takeFinding } from '../rules/attempts.ts';
import { type Call, inPhase, ofCall } from '../rules/call.ts';
import { record } from '../rules/log.ts';
import { until } from '../sdk/until.ts';
import { callInput, toolOptions } from './attempt.ts';

async function askBackend({ state, steps }: Conversation, call: Call): Promise<Finding> {
  const options = { ...toolOptions(call, `Ask whether ${call.tool} took effect`), retry: { maximumAttempts: 3 } };
  const input = () => ({ ...callInput(state, call), attempt: Math.max(1, call.attempts) });
  const finding = await steps
    .run(() => activity('steadyhand.reconcile', input(), options))
    .catch((error: unknown): Finding => {
      if (error instanceof ActivityFailure) return { status: 'unknown' };
      throw error;
    });
  record(momentOf(state), { type: 'reconciled', ...ofCall(call), finding: finding.status });
  return finding;
}

/** Asks the backend what became of a doubtful attempt, until its answer can be believed. */
export async function resolveDoubt(conversation: Conversation, call: Call): Promise<void> {
  enterDoubt(call);
  for (let phase = inPhase(call, 'in_doubt'); phase; phase = inPhase(call, 'in_doubt')) {
    const { askedEarly, settledAt: at } = phase.doubt;
    if (askedEarly) await until(() => false, { at, summary: `Let the last ${call.tool} attempt settle` });
    const askedAt = Date.now();
    takeFinding(call, phase, await askBackend(conversation, call), askedAt);
  }
}
