import {
  type ChildWorkflowHandle,
  getExternalWorkflowHandle,
  startChild,
  TemporalFailure,
  uuid4,
} from '@temporalio/workflow';
import { type ConversationInput, type ConversationOutput, startOptions } from '../../contract/conversations.ts';
import { SIGNALS, WORKFLOWS } from '../../contract/names.ts';
import { type Conversation, momentOf } from '../conversation/steps.ts';
import { answerWith, type Call } from '../rules/call.ts';
import { post } from '../rules/outbox.ts';
import type { State } from '../rules/state.ts';
import * as rules from '../rules/sub-agents.ts';
import { until } from '../sdk/until.ts';

type Child = (input: ConversationInput) => Promise<ConversationOutput>;

/** In a sub-agent: tells the parent of each unknown write at once, so that it blocks the parent and siblings too. */
export async function handOverWrites(state: State): Promise<never> {
  const sent = new Set<string>();
  const unsent = () => state.unknownWrites.filter(({ id }) => !sent.has(id));
  for (;;) {
    await until(() => state.parent !== undefined && unsent().length > 0);
    for (const write of unsent()) {
      sent.add(write.id);
      await getExternalWorkflowHandle(state.parent?.id ?? '')
        .signal(SIGNALS.handover, write)
        // The parent was terminated, so the write stays here.
        .catch(() => post(momentOf(state), { type: 'write_unknown', write }));
    }
  }
}

/** Passes interrupts, new tokens and unknown writes down for as long as the child runs. */
async function followChild(state: State, call: Call, child: ChildWorkflowHandle<Child>, sent: string) {
  let done = false;
  const result = child.result().finally(() => {
    done = true;
  });
  result.catch(() => undefined);
  const tell = (signal: string, ...args: unknown[]) => child.signal(signal, ...args).catch(() => undefined);
  let interrupted = false;
  const mustInterrupt = () => !!call.stopped && !interrupted;
  while (!done) {
    await until(() => done || mustInterrupt() || JSON.stringify(rules.inheritance(state, call)) !== sent);
    if (done) break;
    if (mustInterrupt()) {
      interrupted = true;
      await tell(SIGNALS.interrupt);
    } else {
      sent = JSON.stringify(rules.inheritance(state, call));
      await tell(SIGNALS.inherit, rules.inheritance(state, call));
    }
  }
  return result;
}

/** Has another agent answer a call, in a child workflow for the same user. */
export async function delegate({ state, steps }: Conversation, call: Call, phase: rules.Delegated): Promise<void> {
  if (rules.refuseDelegation(state, call)) return;
  try {
    const output = await steps.run(async () => {
      const { workflowId, input } = rules.beginDelegation(state, call, phase, uuid4());
      const sent = JSON.stringify(rules.inheritance(state, call));
      const child = await startChild<Child>(WORKFLOWS.conversation, {
        ...startOptions(input),
        // Left out, it is the parent's, which the caller may have set.
        priority: undefined,
        workflowId,
        args: [input],
        // Termination would abandon a write in flight.
        parentClosePolicy: 'REQUEST_CANCEL',
      });
      rules.takeChildStart(call);
      return followChild(state, call, child, sent);
    });
    answerWith(call, rules.takeOutput(momentOf(state), call, phase, output));
  } catch (error) {
    if (!(error instanceof TemporalFailure)) throw error;
    rules.takeChildFailure(call);
  }
}
