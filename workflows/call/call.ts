import { guardResult } from '../conversation/guards.ts';
import { checkForReset, recallWrites } from '../conversation/reset.ts';
import { type Conversation, momentOf } from '../conversation/steps.ts';
import { enqueueCall, mayStart, takeSlot } from '../rules/admission.ts';
import { takeResult } from '../rules/attempts.ts';
import { type Answer, type Call, checkAgain } from '../rules/call.ts';
import { finishCall } from '../rules/completion.ts';
import { nextCallStep } from '../rules/next-step.ts';
import { confirmRefusal, mayHideReset, ruleOutReset } from '../rules/resets.ts';
import { until } from '../sdk/until.ts';
import { getApproval } from './approval.ts';
import { attemptRead, attemptWrite } from './attempt.ts';
import { reserve } from './budgets.ts';
import { resolveDoubt } from './doubt.ts';
import { awaitPoll } from './poll.ts';
import { delegate } from './sub-agent.ts';
import { lookUpTerms } from './terms.ts';
import { awaitCompletion, cancelJob, checkCompletion } from './wait.ts';

/** Performs a call's steps until it has its answer. */
async function runCall(conversation: Conversation, call: Call): Promise<Answer> {
  const { state, steps } = conversation;
  for (;;) {
    const step = nextCallStep(state, call);
    switch (step.kind) {
      case 'await_poll':
        await awaitPoll(conversation, call);
        break;
      case 'await_earlier_writes':
        await until(() => nextCallStep(state, call).kind !== step.kind);
        break;
      case 'check':
        checkAgain(call);
        break;
      case 'look_up_terms':
        await lookUpTerms(conversation, call);
        break;
      case 'get_approval':
        await getApproval(conversation, call);
        break;
      case 'queue':
        enqueueCall(call);
        break;
      case 'await_slot':
        await until(() => !!call.stopped || mayStart(state, call));
        break;
      case 'take_slot':
        takeSlot(state, call);
        break;
      case 'reserve':
        await reserve(conversation, call);
        break;
      case 'attempt': {
        const result = await (call.plan.effect === 'read' ? attemptRead : attemptWrite)(conversation, call, step.at);
        if (result?.kind === 'reset') await steps.run(() => recallWrites(state));
        else if (result) takeResult(momentOf(state), call, result);
        break;
      }
      case 'await_completion':
        await awaitCompletion(conversation, call, step.until);
        break;
      case 'take_completion':
        await checkCompletion(conversation, call);
        break;
      case 'cancel_job':
        await cancelJob(conversation, call, step.phase);
        break;
      case 'resolve_doubt':
        await resolveDoubt(conversation, call);
        break;
      case 'rule_out_reset':
        await checkForReset(conversation);
        ruleOutReset(call);
        break;
      case 'delegate':
        await delegate(conversation, call, step.phase);
        break;
      case 'guard_result':
        await guardResult(conversation, call, step.answer);
        break;
      case 'finish':
        if (!mayHideReset(momentOf(state), call, step.answer)) return step.answer;
        await checkForReset(conversation);
        confirmRefusal(call, step.answer);
        break;
    }
  }
}

/** Starts, side by side, the open calls that this run has not started yet. */
export function startCalls(conversation: Conversation): void {
  const { state, started, fail } = conversation;
  for (const call of state.calls.filter((one) => !started.has(one))) {
    started.add(call);
    runCall(conversation, call)
      .then((answer) => finishCall(momentOf(state), call, answer))
      .catch(fail);
  }
}
