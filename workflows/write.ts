import { ActivityFailure } from '@temporalio/workflow';
import type { AttemptResult, Finding } from '../contract/activities.ts';
import { HEARTBEAT_TIMEOUT_MS, type Retry } from '../contract/plans.ts';
import { say } from '../contract/sentences.ts';
import { callInput, type Failure, readFailure, startAttempt, toolOptions } from './attempt.ts';
import { obstacle } from './rules/admission.ts';
import { ofCall } from './rules/approvals.ts';
import { record } from './rules/journal.ts';
import type { Answer, Call, Doubt, State } from './rules/state.ts';
import { activity, type Conversation } from './steps.ts';
import { until } from './waiting.ts';

function backoff({ initialInterval = 1000, backoffCoefficient = 2, maximumInterval }: Retry, attempts: number): number {
  return Math.min(initialInterval * backoffCoefficient ** (attempts - 1), maximumInterval ?? initialInterval * 100);
}

function noteFailure(state: State, call: Call, { doubt: cause, said }: Failure): void {
  const { retry, timeoutMs, settleTimeMs = 0 } = call.plan;
  const attempt = ++call.attempts;
  record(state, { type: 'attempt_failed', ...ofCall(call), attempt, cause: cause ?? 'not_applied' });
  if (cause) {
    // A worker that stopped heartbeating may only be cut off from Temporal, and at work until its own timeout.
    const mayStillRun = cause === 'worker_lost' ? timeoutMs - HEARTBEAT_TIMEOUT_MS : 0;
    const settledAt = Math.max(Date.now() + mayStillRun + settleTimeMs, call.doubt?.settledAt ?? 0);
    call.doubt = { cause, settledAt };
  }
  call.retryAt = Date.now() + backoff(retry, attempt);
  if (attempt >= retry.maximumAttempts)
    call.refusal = { outcome: 'unavailable', content: say.unavailable(call.tool, said) };
}

/** Makes one attempt at a write, after any backoff. Nothing cancels it: it ends by itself or by its timeout. */
export async function attemptWrite({ state, steps }: Conversation, call: Call): Promise<AttemptResult | undefined> {
  const mayGoOn = () => obstacle(state, call) === undefined;
  await until(() => !mayGoOn(), { at: call.retryAt ?? 0, summary: `Wait to try ${call.tool} again` });
  const doubt = call.doubt;
  try {
    return await steps.run(async () => (mayGoOn() && call.doubt === doubt ? startAttempt(state, call) : undefined));
  } catch (error) {
    noteFailure(state, call, readFailure(error));
    return undefined;
  }
}

async function askBackend({ state, steps }: Conversation, call: Call): Promise<Finding> {
  const options = { ...toolOptions(call, `Ask whether ${call.tool} took effect`), retry: { maximumAttempts: 3 } };
  const input = () => ({ ...callInput(state, call), attempt: Math.max(1, call.attempts) });
  const finding = await steps
    .run(() => activity('steadyhand.reconcile', input(), options))
    .catch((error: unknown): Finding => {
      if (error instanceof ActivityFailure) return { status: 'unknown' };
      throw error;
    });
  record(state, { type: 'reconciled', ...ofCall(call), finding: finding.status });
  return finding;
}

/**
 * Finds out what became of a doubtful attempt. "Applied" is believed at once. "Not applied" is believed only if it
 * was asked after the attempt could still have been at work; it then clears the doubt, and nothing is returned.
 */
export async function resolveDoubt(conversation: Conversation, call: Call, doubt: Doubt): Promise<Answer | undefined> {
  const unknown: Answer = { outcome: 'unknown', content: say.unknownOutcome(call.tool) };
  if (call.plan.settleTimeMs === undefined) return unknown;
  for (;;) {
    if (doubt.askedEarly) {
      await until(() => false, { at: doubt.settledAt, summary: `Let the last ${call.tool} attempt settle` });
    }
    const isFinal = doubt.askedEarly || Date.now() >= doubt.settledAt;
    const finding = await askBackend(conversation, call);
    if (finding.status === 'applied') return { outcome: 'ok', content: finding.content };
    if (isFinal && finding.status === 'unknown') return unknown;
    if (isFinal) break;
    doubt.askedEarly = true;
  }
  if (call.doubt === doubt) call.doubt = undefined;
  return undefined;
}
