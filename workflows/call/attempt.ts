import {
  ActivityFailure,
  type ActivityOptions,
  ApplicationFailure,
  isCancellation,
  scheduleActivity,
  TimeoutFailure,
  workflowInfo,
} from '@temporalio/workflow';
import { ATTEMPT_FAILURES, type AttemptInput, type AttemptResult } from '../../contract/activities.ts';
import { toolActivityName } from '../../contract/names.ts';
import { HEARTBEAT_TIMEOUT_MS } from '../../contract/plans.ts';
import { type Conversation, momentOf } from '../conversation/steps.ts';
import { reasonNotToRun } from '../rules/admission.ts';
import { beginAttempt, type Failure, takeReadFailure, takeWriteFailure } from '../rules/attempts.ts';
import { type Call, ofCall } from '../rules/call.ts';
import { type State, subjectOf } from '../rules/state.ts';
import { until } from '../sdk/until.ts';

/** How long a call waits for a worker on its tool's own task queue. */
const OWN_QUEUE_WAIT_MS = 5 * 60_000;

export function callInput(state: State, call: Call): AttemptInput {
  const { input, plan, seed, approvers, holds, doubt } = call;
  const standing = { approvers: approvers.length > 0 ? approvers : undefined, holds, inDoubt: doubt && true };
  return {
    ...subjectOf(state, call.traceparent),
    ...ofCall(call),
    input,
    plan,
    seed,
    sealedToken: state.sealedToken,
    ...standing,
  };
}

/** The options for running any of a tool's own code. */
export function toolOptions({ plan: { timeoutMs, taskQueue } }: Call, summary: string): ActivityOptions {
  return {
    startToCloseTimeout: timeoutMs,
    heartbeatTimeout: timeoutMs > HEARTBEAT_TIMEOUT_MS ? HEARTBEAT_TIMEOUT_MS : undefined,
    taskQueue,
    scheduleToStartTimeout: taskQueue === undefined ? undefined : OWN_QUEUE_WAIT_MS,
    cancellationType: 'TRY_CANCEL',
    priority: workflowInfo().priority,
    summary,
  };
}

function attemptSummary({ turn }: State, { background, plan, approvers }: Call, attempt: number): string {
  const when = background || !turn ? 'In the background' : `Turn ${turn.number}, round ${turn.spend.rounds}`;
  return `${when}: ${approvers.length > 0 ? 'approved ' : ''}${plan.effect}${attempt > 1 ? `, attempt ${attempt}` : ''}`;
}

/** Schedules the tool's activity. Temporal retries a read. A write gets one attempt, as the workflow must see each fail. */
function startAttempt(state: State, call: Call, hasBegun = false): Promise<AttemptResult> {
  const { effect, retry } = call.plan;
  const attempt = call.attempts + 1;
  if (!hasBegun) beginAttempt(momentOf(state), call);
  const name = toolActivityName(call.tool);
  const options = toolOptions(call, attemptSummary(state, call, attempt));
  if (effect === 'read') return scheduleActivity(name, [callInput(state, call)], { ...options, retry });
  const input: AttemptInput = { ...callInput(state, call), attempt, knownRun: state.run.id };
  return scheduleActivity(name, [input], { ...options, retry: { maximumAttempts: 1 } });
}

function readFailure(error: unknown): Failure {
  if (!(error instanceof ActivityFailure)) throw error;
  const { cause } = error;
  if (cause instanceof TimeoutFailure) {
    if (cause.timeoutType === 'SCHEDULE_TO_START') return {};
    return { doubt: cause.timeoutType === 'HEARTBEAT' ? 'worker_lost' : 'timeout' };
  }
  const type = cause instanceof ApplicationFailure ? cause.type : undefined;
  if (type === ATTEMPT_FAILURES.notApplied && cause instanceof ApplicationFailure)
    return { said: cause.message, rule: cause.details?.[0] as Failure['rule'] };
  // The SDK's answer when the worker has no such activity. A tool's own errors never leave with their type.
  if (type === 'NotFoundError') return {};
  // The worker lacks the key for the activity's input, so the tool was never called.
  if (type === 'SteadyhandError' && cause?.message.startsWith('Failed to parse activity args')) return {};
  return { doubt: type === ATTEMPT_FAILURES.timeout ? 'timeout' : 'error' };
}

function readLocally({ state, localReads }: Conversation, call: Call): Promise<AttemptResult | undefined> {
  beginAttempt(momentOf(state), call);
  return localReads.run(callInput(state, call));
}

/** Runs a read, with Temporal's retries. An interrupt cancels it. */
export async function attemptRead(conversation: Conversation, call: Call): Promise<AttemptResult | undefined> {
  const { state, steps } = conversation;
  const isLocal = call.plan.local === true && !call.background;
  const result = isLocal && (await steps.run(() => readLocally(conversation, call)));
  if (result) return result;
  const start = () => startAttempt(state, call, isLocal);
  try {
    return await steps.run(start, () => !!call.stopped);
  } catch (error) {
    takeReadFailure(call, isCancellation(error) ? 'cancelled' : readFailure(error));
    return undefined;
  }
}

/** Makes one attempt at a write, after any backoff. Nothing cancels it: it ends by itself or by its timeout. */
export async function attemptWrite({ state, steps }: Conversation, call: Call, notBefore: number) {
  const mayGoOn = () => reasonNotToRun(state, call) === undefined && call.phase.name !== 'reserving';
  await until(() => !mayGoOn(), { at: notBefore, summary: `Wait to try ${call.tool} again` });
  const { doubt } = call;
  try {
    return await steps.run(async () => (mayGoOn() && call.doubt === doubt ? startAttempt(state, call) : undefined));
  } catch (error) {
    takeWriteFailure(momentOf(state), call, readFailure(error));
    return undefined;
  }
}
