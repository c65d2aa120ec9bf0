// People are asked once. A denial answers the same request, a sub-agent's too, until the user's next message.
import type { Denial } from '../../contract/approvals.ts';
import { say } from '../../contract/sentences.ts';
import type { Call } from './call.ts';
import { type Moment, remember, type State } from './state.ts';

const MAX_DENIALS = 50;

export const denialsOf = ({ denials, parent }: State): Denial[] => [...(parent?.denials ?? []), ...denials];

export function keepDenials(state: State, denials: Denial[]): void {
  for (const denial of denials) {
    // An inherited denial is kept too, which tells the parent that the sub-agent has met it.
    const isKnown = state.denials.some(({ fingerprint }) => fingerprint === denial.fingerprint);
    if (!isKnown) remember(state.denials, denial, MAX_DENIALS);
  }
}

export function repeatDenial({ state, patched }: Moment, call: Call): void {
  const earlier = denialsOf(state).find(({ fingerprint }) => call.askedAs.includes(fingerprint));
  if (!earlier || !patched('denials-stand')) return;
  call.phase = { name: 'refused', answer: { outcome: 'denied', content: earlier.text, note: say.deniedBefore } };
}
