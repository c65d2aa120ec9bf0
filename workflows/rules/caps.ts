import type { Ending } from '../../contract/turns.ts';
import { addUsage, type Caps, type Spend, totalTokens, type Usage } from '../../contract/usage.ts';
import type { CapName, State, Turn } from './state.ts';

const MEASURES: (keyof Spend)[] = ['rounds', 'calls', 'tokens', 'dollars'];

export function charge(state: State, turn: Turn | undefined, usage: Usage | undefined, spend: Caps = {}): void {
  const amounts = { tokens: usage && totalTokens(usage), dollars: usage?.dollars, ...spend };
  for (const account of turn ? [state, turn] : [state]) {
    if (usage) account.usage = addUsage(account.usage, usage);
    for (const measure of MEASURES) account.spend[measure] += amounts[measure] ?? 0;
  }
}

/** What is left of a measure under the tightest cap, and that cap's name. */
export function headroom(state: State, turn: Turn | undefined, measure: keyof Spend): { left: number; cap: CapName } {
  const left = (caps: Caps | undefined, spend: Spend | undefined) =>
    (caps?.[measure] ?? Number.POSITIVE_INFINITY) - (spend?.[measure] ?? 0);
  const ofTurn = Math.min(left(state.policy?.turn, turn?.spend), left(state.parent?.budget, state.spend));
  const ofConversation = left(state.policy?.conversation, state.spend);
  return ofConversation <= ofTurn
    ? { left: ofConversation, cap: `conversation_${measure}` }
    : { left: ofTurn, cap: measure };
}

export function capReached(state: State, turn: Turn, measures = MEASURES): CapName | undefined {
  return measures.map((measure) => headroom(state, turn, measure)).find(({ left }) => left <= 0)?.cap;
}

/** An even share of what is left, for one of `among` sub-agents. Rounds are each agent's own. */
export function shareOfBudget(state: State, among: number): Caps {
  const shares = (['calls', 'tokens', 'dollars'] as const).map((measure) => {
    const share = Math.max(0, headroom(state, state.turn, measure).left) / among;
    return [measure, measure === 'dollars' ? share : Math.floor(share)] as const;
  });
  return Object.fromEntries(shares.filter(([, share]) => Number.isFinite(share)));
}

export const describeCap = (cap: CapName): string =>
  cap === 'repeats'
    ? 'identical results'
    : cap.startsWith('conversation_')
      ? `${cap.slice('conversation_'.length)} in this conversation`
      : `${cap} in this turn`;

export const limitReached = (cap: CapName): Ending => ({
  status: 'limit_reached',
  reason: cap,
  detail: `The limit on ${describeCap(cap)} was reached.`,
});
