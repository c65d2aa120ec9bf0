import type { AttemptResult } from '../contract/activities.ts';
import type { CallPlan } from '../contract/plans.ts';
import { say } from '../contract/sentences.ts';
import { awaitApproval } from './approval.ts';
import { attemptRead } from './read.ts';
import { checkForReset, recallWrites } from './reset.ts';
import { mayStart, obstacle } from './rules/admission.ts';
import { needsApproval } from './rules/approvals.ts';
import { finishCall } from './rules/completion.ts';
import type { Answer, Call } from './rules/state.ts';
import type { Conversation } from './steps.ts';
import { delegate } from './sub-agent.ts';
import { until } from './waiting.ts';
import { attemptWrite, resolveDoubt } from './write.ts';

const MAX_REPLANS = 3;

function adoptPlan(call: Call, plan: CallPlan): void {
  if (plan.kind === 'rejected') {
    call.refusal = { outcome: 'rejected', content: plan.text };
  } else if (++call.replans > MAX_REPLANS) {
    call.refusal = { outcome: 'rejected', content: say.keptChanging(call.tool) };
  } else {
    if (plan.fingerprint !== call.plan.fingerprint) call.approvers = [];
    // The backend may already know the call by its first key.
    call.plan = { ...plan, idempotencyKey: call.plan.idempotencyKey ?? plan.idempotencyKey };
    call.runningSince = undefined;
  }
}

function takeResult(call: Call, result: Exclude<AttemptResult, { kind: 'reset' }>): Answer | undefined {
  switch (result.kind) {
    case 'ok':
      call.attempts = result.attempt;
      return { outcome: 'ok', content: result.content };
    case 'error':
    case 'sign_in_required':
      call.attempts = result.attempt;
      call.refusal = { outcome: result.kind, content: result.text };
      return undefined;
    case 'delegate':
      call.task = result.task;
      return undefined;
    case 'replan':
      adoptPlan(call, result.plan);
      return undefined;
  }
}

/** Takes one call from its state to its answer: past doubts and obstacles, through approval, into a slot, to the tool. */
async function runCall(conversation: Conversation, call: Call): Promise<Answer> {
  const { state } = conversation;
  for (;;) {
    const stop = call.waiting ? undefined : obstacle(state, call);
    let answer: Answer | undefined;
    // Only an idempotent write may be tried again while an earlier attempt is in doubt.
    if (call.doubt && !call.waiting && (stop || call.plan.effect !== 'idempotent-write')) {
      answer = await resolveDoubt(conversation, call, call.doubt);
    } else if (stop && call.stopped && call.plan.effect !== 'read' && !call.resetChecked) {
      await checkForReset(conversation);
      call.resetChecked = true;
    } else if (stop) {
      answer = stop;
    } else if (needsApproval(state, call)) {
      await awaitApproval(conversation, call);
    } else if (call.task !== undefined) {
      answer = await delegate(conversation, call, call.task);
    } else if (call.runningSince !== undefined) {
      const result = await (call.plan.effect === 'read' ? attemptRead : attemptWrite)(conversation, call);
      if (result?.kind === 'reset') await conversation.steps.run(() => recallWrites(state));
      else answer = result && takeResult(call, result);
    } else if (mayStart(state, call)) {
      call.runningSince = state.log.length;
    } else {
      await until(() => call.stopped === true || mayStart(state, call));
    }
    if (answer) return answer;
  }
}

/** Starts, side by side, the open calls that this run has not started yet. */
export function startCalls(conversation: Conversation): void {
  const { state, started, fail } = conversation;
  for (const call of state.calls.filter((one) => !started.has(one))) {
    started.add(call);
    runCall(conversation, call)
      .then((answer) => finishCall(state, call, answer))
      .catch(fail);
  }
}
