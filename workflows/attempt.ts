import {
  ActivityFailure,
  type ActivityOptions,
  ApplicationFailure,
  scheduleActivity,
  TimeoutFailure,
  workflowInfo,
} from '@temporalio/workflow';
import { ATTEMPT_FAILURES, type AttemptInput, type AttemptResult } from '../contract/activities.ts';
import { toolActivityName } from '../contract/names.ts';
import { HEARTBEAT_TIMEOUT_MS } from '../contract/plans.ts';
import type { DoubtCause } from '../contract/writes.ts';
import { maskedArguments, ofCall } from './rules/approvals.ts';
import { record } from './rules/journal.ts';
import type { Call, State } from './rules/state.ts';

/** How long a call waits for a worker on its tool's own task queue. */
const OWN_QUEUE_WAIT_MS = 5 * 60_000;

export function callInput(state: State, call: Call): AttemptInput {
  const { agent, user, sealedToken, parent } = state;
  const { input, plan, seed, approvers, traceparent } = call;
  return {
    agent,
    user,
    ...ofCall(call),
    input,
    plan,
    seed,
    traceparent,
    rootId: parent?.rootId,
    sealedToken,
    approvers: approvers.length > 0 ? approvers : undefined,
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
export function startAttempt(state: State, call: Call): Promise<AttemptResult> {
  const { effect, retry, idempotencyKey, key, subAgent } = call.plan;
  const attempt = call.attempts + 1;
  record(state, {
    type: 'attempt_started',
    ...ofCall(call),
    attempt,
    effect,
    input: maskedArguments(call),
    idempotencyKey,
    key,
    subAgent,
  });
  const name = toolActivityName(call.tool);
  const options = toolOptions(call, attemptSummary(state, call, attempt));
  if (effect === 'read') return scheduleActivity(name, [callInput(state, call)], { ...options, retry });
  const input: AttemptInput = { ...callInput(state, call), attempt, knownRun: state.run.id };
  return scheduleActivity(name, [input], { ...options, retry: { maximumAttempts: 1 } });
}

export interface Failure {
  /** Absent only when the attempt surely changed nothing. */
  doubt?: DoubtCause;
  /** A `ToolError`'s text. */
  said?: string;
}

export function readFailure(error: unknown): Failure {
  if (!(error instanceof ActivityFailure)) throw error;
  const { cause } = error;
  if (cause instanceof TimeoutFailure) {
    if (cause.timeoutType === 'SCHEDULE_TO_START') return {};
    return { doubt: cause.timeoutType === 'HEARTBEAT' ? 'worker_lost' : 'timeout' };
  }
  const type = cause instanceof ApplicationFailure ? cause.type : undefined;
  if (type === ATTEMPT_FAILURES.notApplied) return { said: cause?.message };
  // The SDK's answer when the worker has no such activity. A tool's own errors never leave with their type.
  if (type === 'NotFoundError') return {};
  // The worker lacks the key for the activity's input, so the tool was never called.
  if (type === 'SteadyhandError' && cause?.message.startsWith('Failed to parse activity args')) return {};
  return { doubt: type === ATTEMPT_FAILURES.timeout ? 'timeout' : 'error' };
}
