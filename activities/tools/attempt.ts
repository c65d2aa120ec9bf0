import { types } from 'node:util';
import { ApplicationFailure, activityInfo, CancelledFailure } from '@temporalio/activity';
import {
  ATTEMPT_FAILURES,
  type AttemptInput,
  type AttemptResult,
  type RetryHeartbeat,
} from '../../contract/activities.ts';
import type { PolicyRule } from '../../contract/policy.ts';
import { say } from '../../contract/sentences.ts';
import { ToolError } from '../../definitions/tool-error.ts';
import { directiveIn } from '../../definitions/wait-for.ts';
import { withHeartbeat } from '../heartbeat.ts';
import { currentRun, type Host } from '../host.ts';
import { checkPauses } from './pauses.ts';
import { type Prepared, planAgain, prepare, stillHolds } from './recheck.ts';
import { SignInRequired, ToolSession } from './session.ts';

/** A retry that is over by then sends no heartbeat. Viewers learn of it with its result. */
const SHOW_RETRY_MS = 500;

/** Benign, so that the SDK does not log it again, and without a stack, which would point into Steadyhand anyway. */
function attemptFailure(type: string, message: string, rule?: PolicyRule): ApplicationFailure {
  const details = rule && [rule];
  return Object.assign(ApplicationFailure.create({ type, message, details, category: 'BENIGN' }), { stack: '' });
}

/** Returns a failure that is final. Throws one that might be tried again, marked by whether it may have taken effect. */
async function classifyToolError(error: unknown, session: ToolSession, tool: string): Promise<AttemptResult> {
  if (error instanceof CancelledFailure) throw error;
  if (!(error instanceof ToolError)) {
    session.logError('A tool threw', error);
    const timedOut = error instanceof Error && error.name === 'TimeoutError';
    throw attemptFailure(timedOut ? ATTEMPT_FAILURES.timeout : ATTEMPT_FAILURES.doubtful, say.unexpectedError(tool));
  }
  if (error.cause !== undefined) session.logError('A tool threw', error);
  const { text, rule } = await session.errorText(error);
  if (error.outcome === 'unknown') throw attemptFailure(ATTEMPT_FAILURES.doubtful, text);
  if (error.retry) throw attemptFailure(ATTEMPT_FAILURES.notApplied, text, rule);
  return { kind: error instanceof SignInRequired ? 'sign_in_required' : 'error', text, rule, attempt: session.attempt };
}

export async function runTool(
  host: Host,
  call: AttemptInput,
  { tool, value }: Prepared,
  deadline: number,
): Promise<AttemptResult> {
  const paused = await checkPauses(host, call);
  if (paused === 'unknown') throw attemptFailure(ATTEMPT_FAILURES.notApplied, say.pausesUnknown);
  if (paused) return { kind: 'replan', plan: paused };
  // The checks count towards Temporal's timeout, after which a write is taken to have stopped.
  const timeLeftMs = deadline - Date.now();
  if (timeLeftMs <= 0) throw attemptFailure(ATTEMPT_FAILURES.notApplied, say.uncheckable(tool.name));
  const session = new ToolSession(host, tool, call);
  let returned: unknown;
  try {
    returned = await session.use((context) => tool.run(value, context), timeLeftMs);
    // A generator that nobody iterates has done nothing, and would reach the model as a success with `{}`.
    if (types.isGeneratorObject(returned)) throw new TypeError('run returned a generator. Return the result itself.');
  } catch (error) {
    return classifyToolError(error, session, tool.name);
  }
  if (tool.subAgent) return { kind: 'delegate', task: String(returned) };
  const directive = directiveIn(returned);
  if (directive) return { ...directive, attempt: session.attempt };
  return { kind: 'ok', ...(await session.keep(returned)), attempt: session.attempt };
}

/** Tells viewers which call this is. A first attempt says nothing, so that it costs no request. */
function retryDetails({ turnId, callId, tool }: AttemptInput): (() => RetryHeartbeat) | undefined {
  const { attempt } = activityInfo();
  const details = { turnId, callId, tool, attempt };
  return attempt > 1 ? () => details : undefined;
}

/** One attempt at one call. Nothing runs unless the arguments, the effect and the approvals pass as defined now. */
export const attemptActivity =
  (host: Host) =>
  (call: AttemptInput): Promise<AttemptResult> =>
    withHeartbeat(async (beat) => {
      if (activityInfo().attempt > 1) setTimeout(beat, SHOW_RETRY_MS).unref();
      const deadline = Date.now() + activityInfo().startToCloseTimeoutMs;
      if (call.knownRun !== undefined && call.knownRun !== currentRun().runId) return { kind: 'reset' };
      const prepared = await prepare(host, call);
      if (prepared && (await stillHolds(host, prepared, call))) return runTool(host, call, prepared, deadline);
      const plan = await planAgain(host, call, { keepTerms: call.inDoubt }).catch(() => {
        throw attemptFailure(ATTEMPT_FAILURES.notApplied, say.uncheckable(call.tool));
      });
      return { kind: 'replan', plan };
    }, retryDetails(call));
