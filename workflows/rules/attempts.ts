import type { AttemptResult, Finding } from '../../contract/activities.ts';
import { type CallPlan, HEARTBEAT_TIMEOUT_MS, type Retry } from '../../contract/plans.ts';
import type { PolicyRule } from '../../contract/policy.ts';
import { say } from '../../contract/sentences.ts';
import type { DoubtCause } from '../../contract/writes.ts';
import { maskedArguments } from './approvals.ts';
import { answerWith, type Call, inPhase, ofCall, type PhaseOf, refuse } from './call.ts';
import { follow } from './instructions.ts';
import { record } from './log.ts';
import { isSteered, type Moment } from './state.ts';
import { makeWay } from './steering.ts';
import { beginWait } from './waits.ts';

const MAX_REPLANS = 3;

/** `doubt` is absent only when the attempt surely changed nothing. `said` is a `ToolError`'s text, and `rule` the guard that changed it. */
export type Failure = { doubt?: DoubtCause; said?: string; rule?: PolicyRule; stillRuns?: boolean };

export function beginAttempt(moment: Moment, call: Call): void {
  const { effect, idempotencyKey, key, subAgent, terms } = call.plan;
  const facts = { attempt: call.attempts + 1, effect, input: maskedArguments(call), idempotencyKey, key, subAgent };
  call.phase = { name: 'running', attemptStarted: true };
  record(moment, { type: 'attempt_started', ...ofCall(call), ...facts, ...(terms && { terms: terms.value }) });
}

/** The approval was for other terms, so it no longer counts. */
function replaceApproval(moment: Moment, call: Call): void {
  call.approvers = [];
  if (!call.approval || call.approval.replaced) return;
  const { id: approvalId } = call.approval;
  call.approval.replaced = true;
  for (const settled of moment.state.settled) if (settled.id === approvalId) settled.outcome = 'replaced';
  const replaced = { approvalId, outcome: 'replaced', waitedMs: 0, rule: { kind: 'terms' } } as const;
  record(moment, { type: 'approval_settled', ...ofCall(call), ...replaced });
}

export function adoptPlan(moment: Moment, call: Call, plan: CallPlan): void {
  const before = call.plan;
  // Looking up the terms and asking to pass a budget are steps of any such call, and no sign of a changing definition.
  const isNextStep =
    plan.kind === 'run' && ((before.hasTerms && !before.terms) || (plan.overBudget && !before.overBudget));
  const hasNewTerms = plan.kind === 'run' && plan.terms?.digest !== before.terms?.digest;
  if (plan.kind === 'rejected') refuse(call, plan.outcome ?? 'rejected', plan.text, plan.rule);
  else if (!isNextStep && ++call.replans > MAX_REPLANS) {
    if (hasNewTerms) refuse(call, 'rejected', say.termsKeptChanging(call.tool), { kind: 'terms' });
    else refuse(call, 'rejected', say.keptChanging(call.tool));
  } else {
    if (plan.fingerprint !== before.fingerprint || plan.overBudget) call.approvers = [];
    if (hasNewTerms) replaceApproval(moment, call);
    // The backend may already know the call by its first key.
    call.plan = { ...plan, idempotencyKey: before.idempotencyKey ?? plan.idempotencyKey };
    call.runningSince = undefined;
    call.phase = { name: 'checking' };
  }
}

export function takeMissingTerms(call: Call): void {
  refuse(call, 'unavailable', say.unavailable(call.tool, say.termsMissing), { kind: 'terms' });
}

export function takeResult(moment: Moment, call: Call, result: Exclude<AttemptResult, { kind: 'reset' }>): void {
  if ('attempt' in result) call.attempts = result.attempt;
  // What `run` itself answers counts for more than a completion that came early.
  if (result.kind !== 'waiting' && !(call.doubt && result.kind !== 'ok')) call.completions?.splice(0);
  if (result.kind === 'waiting') {
    beginWait(moment, call, result);
    if (isSteered(moment.state)) makeWay(moment);
  } else if (result.kind === 'instruction') answerWith(call, follow(moment, call, result.instruction));
  else if (result.kind === 'ok') {
    const { content, rule, cachedAs } = result;
    answerWith(call, { outcome: 'ok', content, rule, ...(cachedAs && { cachedAs }) });
  } else if (result.kind === 'replan') adoptPlan(moment, call, result.plan);
  else if (result.kind === 'delegate') call.phase = { name: 'delegated', task: result.task, takenOver: [] };
  else refuse(call, result.kind, result.text, result.rule);
}

/** Temporal has already retried a read that fails. */
export function takeReadFailure(call: Call, failure: Failure | 'cancelled'): void {
  call.attempts = failure === 'cancelled' ? 1 : call.plan.retry.maximumAttempts;
  if (failure !== 'cancelled') refuse(call, 'unavailable', say.unavailable(call.tool, failure.said), failure.rule);
}

const backoff = ({ initialInterval = 1000, backoffCoefficient = 2, maximumInterval }: Retry, attempts: number) =>
  Math.min(initialInterval * backoffCoefficient ** (attempts - 1), maximumInterval ?? initialInterval * 100);

export function takeWriteFailure(moment: Moment, call: Call, { doubt: cause, said, rule, stillRuns }: Failure): void {
  const { retry, timeoutMs, settleTimeMs = 0 } = call.plan;
  const attempt = ++call.attempts;
  record(moment, { type: 'attempt_failed', ...ofCall(call), attempt, cause: cause ?? 'not_applied' });
  if (cause) {
    // A worker that stopped heartbeating may only be cut off from Temporal, and at work until its own timeout.
    const mayStillRun = cause === 'worker_lost' ? timeoutMs - HEARTBEAT_TIMEOUT_MS : stillRuns ? timeoutMs : 0;
    const settledAt = Math.max(moment.now + mayStillRun + settleTimeMs, call.doubt?.settledAt ?? 0);
    call.doubt = { cause, settledAt };
  }
  if (attempt >= retry.maximumAttempts) refuse(call, 'unavailable', say.unavailable(call.tool, said), rule);
  else call.phase = { name: 'backing_off', until: moment.now + backoff(retry, attempt) };
}

/** A run that ends with activities in flight never learns their results. The next run repeats all but the writes. */
export function abandonAttempts(moment: Moment): void {
  for (const call of moment.state.calls) {
    const delegation = inPhase(call, 'delegated');
    if (delegation?.childId && !delegation.detachedAt)
      Object.assign(delegation, { detachedAt: moment.now, mayHaveEnded: true });
    if (call.plan.effect === 'read' || !inPhase(call, 'running')?.attemptStarted) continue;
    takeWriteFailure(moment, call, { doubt: 'timeout', stillRuns: true });
  }
}

const giveUp = (call: Call) => answerWith(call, { outcome: 'unknown', content: say.unknownOutcome(call.tool) });

/** Without `reconcile` there is nobody to ask, and it could not find an attempt that had another key. */
export function enterDoubt(call: Call): void {
  const { doubt, phase } = call;
  if (call.plan.settleTimeMs === undefined || call.triedAs) giveUp(call);
  else if (doubt && phase.name !== 'in_doubt') call.phase = { name: 'in_doubt', doubt: { ...doubt }, next: phase };
}

/** "Applied" is believed at once. "Not applied" is believed only if it was asked after the attempt must have ended. */
export function takeFinding(call: Call, { doubt, next }: PhaseOf<'in_doubt'>, finding: Finding, askedAt: number): void {
  if (finding.status === 'applied') answerWith(call, { outcome: 'ok', content: finding.content, rule: finding.rule });
  else if (!doubt.askedEarly && askedAt < doubt.settledAt) doubt.askedEarly = true;
  else if (finding.status === 'unknown' || call.hasForgottenJob) giveUp(call);
  else {
    // A reset may have raised a later doubt meanwhile, or a completion come. This finding clears neither.
    if (call.doubt?.settledAt === doubt.settledAt && !call.completions?.length) call.doubt = undefined;
    call.phase = next;
  }
}
