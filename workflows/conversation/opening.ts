import { takePolicy } from '../rules/runs.ts';
import { type Conversation, localActivity, momentOf } from './steps.ts';

/** Reads the agent's current policy. The prompt and tools are recorded once, and again only on `refresh`. */
export async function open({ state, steps }: Conversation): Promise<void> {
  const { agent, user, turn } = state;
  const needsSetup = state.needsSetup && (!turn || turn.phase.name === 'opening');
  const needsContext = turn?.phase.name === 'opening' && turn.manner !== 'staff';
  const importedTools = state.inherited?.tools;
  const input = {
    agent,
    user,
    needsSetup,
    needsContext,
    turnId: turn?.id,
    traceparent: turn?.traceparent,
    importedTools,
  };
  const summary = needsSetup ? 'Record the prompt and tools' : 'Read the current policy';
  const opened = await steps.run(() => localActivity('steadyhand.open', input, summary));
  takePolicy(momentOf(state), turn, opened);
}
