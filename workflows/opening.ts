import { record } from './rules/journal.ts';
import { type Conversation, localActivity } from './steps.ts';

/** Reads the agent's current policy. The prompt and tools are recorded once, and again only on `refresh`. */
export async function open({ state, steps }: Conversation): Promise<void> {
  const { agent, user, turn } = state;
  const needsSetup = state.needsSetup && !turn?.opened;
  const input = { agent, user, needsSetup, turnId: turn?.id, traceparent: turn?.traceparent };
  const summary = needsSetup ? 'Record the prompt and tools' : 'Read the current policy';
  const opened = await steps.run(() => localActivity('steadyhand.open', input, summary));
  state.problem = 'reason' in opened ? opened : undefined;
  if ('reason' in opened) return;
  state.policy = opened.policy;
  if (turn) turn.traceparent ??= opened.traceparent;
  if (!opened.setup) return;
  state.needsSetup = false;
  record(state, { type: 'setup', setup: opened.setup });
}
