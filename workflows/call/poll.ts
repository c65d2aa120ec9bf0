import type { Conversation } from '../conversation/steps.ts';
import { type Call, checkAgain } from '../rules/call.ts';
import { pollDueAt } from '../rules/polling.ts';
import { until } from '../sdk/until.ts';

/** Waits on a timer, which holds no slot and no worker, until a repeated poll is due or the turn is stopped. */
export async function awaitPoll({ state }: Conversation, call: Call): Promise<void> {
  const dueAt = () => pollDueAt(state.turn, state.calls, call);
  await until(() => !!call.stopped || dueAt() !== undefined);
  await until(() => !!call.stopped, { at: dueAt() ?? 0, summary: `Wait to poll ${call.tool}` });
  checkAgain(call);
}
