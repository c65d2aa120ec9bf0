// With `writes: 'in-order'`, a reply's writes run one after another, and the first that does not succeed stops the rest.
import { say } from '../../contract/sentences.ts';
import type { Answer, Call } from './call.ts';
import type { State } from './state.ts';

const isWrite = ({ plan, background }: Call): boolean => plan.effect !== 'read' && !background;

const WHY_NOT = { failed: say.earlierWriteFailed, approval: say.earlierWriteWaits, completion: say.earlierWriteGoesOn };

export const notRunAfter = (tool: string, earlier: string, why: keyof typeof WHY_NOT = 'failed'): Answer => ({
  outcome: 'not_run',
  content: WHY_NOT[why](tool, earlier),
  rule: { kind: 'order' },
});

export function putInOrder(state: State, call: Call): void {
  const isBehind = state.policy?.writesInOrder && isWrite(call) && state.calls.some(isWrite);
  if (isBehind && call.phase.name === 'checking') call.phase = { name: 'awaiting_earlier_writes' };
}

export const hasEarlierWrite = ({ calls }: State, call: Call): boolean =>
  calls.slice(0, calls.indexOf(call)).some(isWrite);

const unfinished = ({ plan }: Call): string => `unfinished:${plan.fingerprint}`;

/** For a sub-agent that has answered, though its work is not known to be done. */
export function stopAfterUnfinished(state: State, call: Call): void {
  stopLaterWrites(state, call);
  if (!state.policy?.writesInOrder) return;
  state.turn?.written.push({ fingerprint: unfinished(call), callId: call.id, at: state.log.length });
}

/** A repeat shares the first answer, and is no more of a success than that was. */
export const repeatsUnfinished = ({ turn }: State, call: Call, { outcome }: Answer): boolean =>
  outcome === 'repeat' && !!turn?.written.some(({ fingerprint }) => fingerprint === unfinished(call));

/** Call this while `call` is still open. One that moves to the background stops the rest too, or they would hold the turn. */
export function stopLaterWrites({ calls }: State, call: Call, waitsFor?: 'approval' | 'completion'): void {
  if (!isWrite(call)) return;
  for (const later of calls.slice(calls.indexOf(call) + 1)) {
    if (later.phase.name !== 'awaiting_earlier_writes') continue;
    later.phase = { name: 'refused', answer: notRunAfter(later.tool, call.tool, waitsFor) };
  }
}
