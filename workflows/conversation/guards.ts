import type { Ending } from '../../contract/turns.ts';
import { callInput } from '../call/attempt.ts';
import type { Answer, Call } from '../rules/call.ts';
import { messageToGuard, takeMessageVerdict, takeResultVerdict } from '../rules/guards.ts';
import type { State, Turn } from '../rules/state.ts';
import { remarkToGuard, takeRemarkVerdict } from '../rules/user-remarks.ts';
import { until } from '../sdk/until.ts';
import { activity, type Conversation, HEARTBEATING, momentOf, orNothing } from './steps.ts';

const OPTIONS = { ...HEARTBEATING, retry: { maximumAttempts: 3 } };

function askGuards({ agent, user, turn }: State, message: { turnId: string; from: number }) {
  const input = { agent, user, traceparent: turn?.traceparent, ...message };
  return () => activity('steadyhand.guardMessage', input, { ...OPTIONS, summary: 'Guard the message' });
}

export async function guardMessage({ state, steps }: Conversation, turn: Turn): Promise<Ending | undefined> {
  const verdict = await steps.run(askGuards(state, { turnId: '', from: 0, ...messageToGuard(state) })).catch(orNothing);
  return takeMessageVerdict(momentOf(state), turn, verdict);
}

/** Guards what the user says while an approval waits, before its approvers read it. */
export async function guardRemarks({ state, steps }: Conversation): Promise<never> {
  for (;;) {
    await until(() => remarkToGuard(state) !== undefined);
    const remark = remarkToGuard(state);
    if (!remark) continue;
    const start = askGuards(state, { turnId: remark.messageId, from: remark.from ?? 0 });
    takeRemarkVerdict(remark, await steps.run(start).catch(orNothing));
  }
}

export async function guardResult({ state, steps }: Conversation, call: Call, answer: Answer): Promise<void> {
  const input = { ...callInput(state, call), content: answer.content };
  const start = () =>
    activity('steadyhand.guardResult', input, { ...OPTIONS, summary: `Guard the answer of ${call.tool}` });
  takeResultVerdict(call, answer, await steps.run(start).catch(orNothing));
}
