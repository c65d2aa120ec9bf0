import {
  type ChildWorkflowHandle,
  getExternalWorkflowHandle,
  startChild,
  TemporalFailure,
  uuid4,
} from '@temporalio/workflow';
import {
  type ConversationInput,
  type ConversationOutput,
  type Inheritance,
  startOptions,
} from '../contract/conversations.ts';
import { SIGNALS, WORKFLOWS } from '../contract/names.ts';
import { say } from '../contract/sentences.ts';
import { cut } from '../contract/sizes.ts';
import { charge, shareOfBudget } from './rules/caps.ts';
import { inheritance, takeOver } from './rules/family.ts';
import { post } from './rules/outbox.ts';
import type { Answer, Call, State } from './rules/state.ts';
import type { Conversation } from './steps.ts';
import { until } from './waiting.ts';

type Child = (input: ConversationInput) => Promise<ConversationOutput>;

const ANSWER_CHARACTERS = 20_000;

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
        .catch(() => post(state, { type: 'write_unknown', write }));
    }
  }
}

/** Passes interrupts, new tokens and unknown writes down for as long as the child runs. */
async function followChild(state: State, call: Call, child: ChildWorkflowHandle<Child>, given: Inheritance) {
  let done = false;
  const result = child.result().finally(() => {
    done = true;
  });
  result.catch(() => undefined);
  const tell = (signal: string, ...args: unknown[]) => child.signal(signal, ...args).catch(() => undefined);
  let [sent, interrupted] = [JSON.stringify(given), false];
  const mustInterrupt = () => call.stopped === true && !interrupted;
  while (!done) {
    await until(() => done || mustInterrupt() || JSON.stringify(inheritance(state, call)) !== sent);
    if (done) break;
    if (mustInterrupt()) {
      interrupted = true;
      await tell(SIGNALS.interrupt);
    } else {
      sent = JSON.stringify(inheritance(state, call));
      await tell(SIGNALS.inherit, inheritance(state, call));
    }
  }
  return result;
}

/** Among the turn's writes, a task that was left partly done. Its own fingerprint would count a repeat as a success. */
const partlyDone = ({ plan }: Call): string => `partly:${plan.fingerprint}`;

function takeOutput(state: State, call: Call, { result, spend }: ConversationOutput): Answer {
  const turn = call.background ? undefined : state.turn;
  charge(state, turn, result?.usage, { ...spend, rounds: 0 });
  if (turn) turn.signInRequired ??= result?.signInRequired;
  for (const write of result?.unknownWrites ?? []) takeOver(state, call, write);
  const unknownWrites = call.child?.takenOver ?? [];
  const note = unknownWrites.length > 0 ? say.subAgentUnknownWrites(unknownWrites.map(({ tool }) => tool)) : undefined;
  const whole = result?.text ?? '';
  const text =
    whole.length > ANSWER_CHARACTERS
      ? `${cut(whole, ANSWER_CHARACTERS)}\n\n${say.resultCut(ANSWER_CHARACTERS, whole.length)}`
      : whole;
  if (result?.status === 'answered') return { outcome: 'ok', content: text, note };
  const content = say.subAgentStopped(call.tool, result?.reason ?? 'closed', text);
  if (call.plan.effect === 'read' || spend.calls === 0) return { outcome: 'error', content, note };
  turn?.written.push({ fingerprint: partlyDone(call), callId: call.id, at: state.log.length });
  return { outcome: 'error', content: `${content}\n\n${say.subAgentMayHaveWritten(call.tool)}`, note };
}

/** Has another agent answer a call, in a child workflow for the same user. */
export async function delegate({ state, steps }: Conversation, call: Call, task: string): Promise<Answer> {
  const depth = Math.min(state.policy?.depth ?? 0, state.parent?.depth ?? Number.POSITIVE_INFINITY);
  if (depth < 1) return { outcome: 'rejected', content: say.tooDeep(call.tool) };
  const earlier = state.turn?.written.find(({ fingerprint }) => fingerprint === partlyDone(call));
  if (earlier) return { outcome: 'not_run', content: say.subAgentTaskRepeated(call.tool, earlier.callId) };
  try {
    const output = await steps.run(async () => {
      const given = inheritance(state, call);
      const budget = shareOfBudget(state, state.calls.filter((other) => other.plan.subAgent).length);
      const seed = `${call.seed}/${call.plan.fingerprint}`;
      const input: ConversationInput = {
        agent: call.plan.subAgent ?? call.tool,
        user: state.user,
        question: { messageId: 'task', content: task, traceparent: call.traceparent },
        parent: { ...given, id: state.id, rootId: state.parent?.rootId ?? state.id, depth: depth - 1, budget, seed },
      };
      call.child = { id: `${state.id}/${call.tool}-${uuid4().slice(0, 8)}`, takenOver: [] };
      const child = await startChild<Child>(WORKFLOWS.conversation, {
        ...startOptions(input),
        // Left out, it is the parent's, which the caller may have set.
        priority: undefined,
        workflowId: call.child.id,
        args: [input],
        // Termination would abandon a write in flight.
        parentClosePolicy: 'REQUEST_CANCEL',
      });
      call.attempts = 1;
      return followChild(state, call, child, given);
    });
    return takeOutput(state, call, output);
  } catch (error) {
    if (!(error instanceof TemporalFailure)) throw error;
    if (call.plan.effect !== 'read') call.doubt = { cause: 'error', settledAt: 0 };
    return { outcome: 'unavailable', content: say.unavailable(call.tool) };
  }
}
