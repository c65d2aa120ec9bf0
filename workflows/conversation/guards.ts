import type { Ending } from '../../contract/turns.ts';
import { callInput } from '../call/attempt.ts';
import type { Answer, Call } from '../rules/call.ts';
import { messageToGuard, takeMessageVerdict, takeResultVerdict } from '../rules/guards.ts';
import type { Turn } from '../rules/state.ts';
import { activity, type Conversation, HEARTBEATING, momentOf, orNothing } from './steps.ts';

const OPTIONS = { ...HEARTBEATING, retry: { maximumAttempts: 3 } };

export async function guardMessage({ state, steps }: Conversation, turn: Turn): Promise<Ending | undefined> {
  const { agent, user } = state;
  const input = { agent, user, traceparent: turn.traceparent, turnId: '', from: 0, ...messageToGuard(state) };
  const start = () => activity('steadyhand.guardMessage', input, { ...OPTIONS, summary: 'Guard the message' });
  const verdict = await steps.run(start).catch(orNothing);
  return takeMessageVerdict(momentOf(state), turn, verdict);
}

export async function guardResult({ state, steps }: Conversation, call: Call, answer: Answer): Promise<void> {
  const input = { ...callInput(state, call), content: answer.content };
  const start = () =>
    activity('steadyhand.guardResult', input, { ...OPTIONS, summary: `Guard the answer of ${call.tool}` });
  takeResultVerdict(call, answer, await steps.run(start).catch(orNothing));
}
