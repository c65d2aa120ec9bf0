import { isCancellation } from '@temporalio/workflow';
import { say } from '../../contract/sentences.ts';
import type { Ending } from '../../contract/turns.ts';
import { takeGuardedHistory, takeSourceNews } from '../rules/beginning.ts';
import { blockTurn } from '../rules/guards.ts';
import { tailStart } from '../rules/log.ts';
import { subjectOf, type Turn } from '../rules/state.ts';
import { activity, type Conversation, HEARTBEATING, momentOf, orNothing } from './steps.ts';

/** If the guards cannot be run, the turn is refused and the next one tries again. */
export async function guardHistory({ state, steps }: Conversation, turn: Turn): Promise<Ending | undefined> {
  const options = { ...HEARTBEATING, retry: { maximumAttempts: 3 }, summary: 'Guard the history' };
  let to = 0;
  const start = () => {
    to = tailStart(state);
    const input = { ...subjectOf(state, turn.traceparent), to };
    return activity('steadyhand.guardHistory', input, { ...options, cancellationType: 'TRY_CANCEL' });
  };
  try {
    const guarded = await steps.run(start, () => turn.interrupted !== undefined);
    // A run that is full seals its log meanwhile, which would bring the old segments back. So the step is taken again.
    if (!steps.held && to === tailStart(state)) takeGuardedHistory(momentOf(state), guarded);
    return undefined;
  } catch (error) {
    orNothing(error);
    return isCancellation(error) ? undefined : blockTurn(turn, { kind: 'guard' }, say.guardFailedForUser);
  }
}

export async function checkSource({ state, steps }: Conversation, turn: Turn): Promise<void> {
  const options = { ...HEARTBEATING, startToCloseTimeout: 30_000, retry: { maximumAttempts: 2 } };
  const summary = 'Look at the unknown writes of the original conversation';
  const start = () => activity('steadyhand.checkSource', state.inherited?.blockers ?? [], { ...options, summary });
  takeSourceNews(state, turn, await steps.run(start).catch(orNothing));
}
