// What the checks allow in a conversation that was reset.
import { finderBy } from './groups.ts';
import type { Reset, SentDecision, SoakRecord } from './record.ts';

export const resetsByUser = ({ resets }: SoakRecord) =>
  finderBy(resets, ({ conversationId }) => `u${conversationId.slice(1)}`);

/** The run that a reset abandoned may have recorded a decision whose answer then came from the new run. */
export function acrossResets(resets: Reset[], decision: SentDecision): SentDecision {
  const spansReset = resets.some(({ at, doneAt }) => decision.at < doneAt && at < (decision.answeredAt ?? 0));
  return decision.status === 'not_found' && spansReset ? { ...decision, status: 'unconfirmed' } : decision;
}
