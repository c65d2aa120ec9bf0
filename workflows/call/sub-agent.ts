import { getExternalWorkflowHandle, startChild, TemporalFailure, uuid4 } from '@temporalio/workflow';
import { type ConversationInput, type ConversationOutput, startOptions } from '../../contract/conversations.ts';
import { SIGNALS, WORKFLOWS } from '../../contract/names.ts';
import { recallWrites, wasReset } from '../conversation/reset.ts';
import { type Conversation, momentOf, type Steps } from '../conversation/steps.ts';
import { type Call, inPhase } from '../rules/call.ts';
import { takeSubAgentAnswer } from '../rules/guards.ts';
import { close } from '../rules/interrupts.ts';
import { post } from '../rules/outbox.ts';
import type { State } from '../rules/state.ts';
import * as rules from '../rules/sub-agents.ts';
import { until } from '../sdk/until.ts';
import { listDetached, outputOfDetached } from './detached.ts';

type Child = (input: ConversationInput) => Promise<ConversationOutput>;

/** In a sub-agent: tells the parent of each unknown write at once, so that it blocks the parent and siblings too. */
export async function handOverWrites(state: State): Promise<never> {
  const sent = new Set<string>();
  const unsent = () => state.unknownWrites.filter(({ id }) => !sent.has(id));
  for (;;) {
    await until(() => unsent().length > 0);
    for (const write of unsent()) {
      sent.add(write.id);
      await getExternalWorkflowHandle(state.parent?.id ?? '')
        .signal(SIGNALS.handover, { ...write, untrusted: state.untrusted })
        // The parent was terminated, so the write stays here.
        .catch(() => {
          const moment = momentOf(state);
          post(moment, { type: 'write_unknown', write });
          // A detached sub-agent could otherwise finish before its next check, and leave the write to that parent.
          if (state.parent?.detachedAt) close(moment, 'cancelled');
        });
    }
  }
}

interface Followed {
  signal(name: string, ...args: unknown[]): Promise<void>;
  result(): Promise<ConversationOutput | undefined>;
}

/**
 * Passes interrupts, new tokens and unknown writes down for as long as the child runs. `told` tags what it has.
 * `steps` is given while this run is the child's parent.
 */
async function followChild(state: State, call: Call, child: Followed, told?: string, steps?: Steps) {
  let done = false;
  const stopFollowing = () => {
    if (steps && !done) steps.following--;
    done = true;
  };
  if (steps) steps.following++;
  const result = child.result().finally(stopFollowing);
  result.catch(() => undefined);
  const tell = (signal: string, ...args: unknown[]) => child.signal(signal, ...args).catch(() => undefined);
  let interrupted = false;
  const mustInterrupt = () => !!call.stopped && !interrupted;
  // A reset can go back to before the child was detached, and Temporal then never delivers its result.
  const endedElsewhere = () => steps !== undefined && inPhase(call, 'delegated')?.mayHaveEnded === true;
  while (!done) {
    await until(
      () => done || endedElsewhere() || mustInterrupt() || rules.tagOf(rules.inheritance(state, call)) !== told,
    );
    if (done) break;
    if (endedElsewhere()) {
      stopFollowing();
      return 'look_again';
    }
    if (mustInterrupt()) {
      interrupted = true;
      await tell(SIGNALS.interrupt);
    } else {
      told = rules.tagOf(rules.inheritance(state, call));
      await tell(SIGNALS.inherit, rules.inheritance(state, call));
    }
  }
  return result;
}

/** Starts the sub-agent and follows it to its end, unless a reset is found, which the call must first take in. */
async function runChild({ state, steps }: Conversation, call: Call, phase: rules.Delegated) {
  steps.starting++;
  try {
    // No activity would notice a reset to the task that starts the child. This check is made again with that task.
    const mustCheck = call.plan.effect !== 'read' && momentOf(state).patched('check-reset-before-sub-agent');
    if (mustCheck && (await wasReset(state))) return recallWrites(state).then(() => 'look_again' as const);
    const { workflowId, input } = rules.beginDelegation(state, call, phase, uuid4());
    const told = rules.tagOf(rules.inheritance(state, call));
    const child = await startChild<Child>(WORKFLOWS.conversation, {
      ...startOptions(input),
      // Left out, it is the parent's, which the caller may have set.
      priority: undefined,
      workflowId,
      args: [input],
      // Termination would abandon a write in flight.
      parentClosePolicy: 'REQUEST_CANCEL',
    });
    rules.takeChildStart(momentOf(state), call);
    return followChild(state, call, child, told, steps);
  } finally {
    steps.starting--;
  }
}

/** Has another agent answer a call, in a child workflow for the same user. */
export async function delegate(conversation: Conversation, call: Call, phase: rules.Delegated): Promise<void> {
  const { state, steps } = conversation;
  const { childId, told } = phase;
  if (!childId && rules.refuseDelegation(state, call)) return;
  if (childId) listDetached(state);
  const result = () => outputOfDetached(conversation, phase);
  try {
    const output = await (childId
      ? followChild(state, call, { signal: getExternalWorkflowHandle(childId).signal, result }, told)
      : steps.run(() => runChild(conversation, call, phase)));
    if (!output) rules.takeChildFailure(call);
    else if (output !== 'look_again')
      takeSubAgentAnswer(state, call, rules.takeOutput(momentOf(state), call, phase, output));
  } catch (error) {
    if (!(error instanceof TemporalFailure)) throw error;
    rules.takeChildFailure(call);
  }
  if (childId) listDetached(state);
}
