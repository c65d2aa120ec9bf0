// What an approval rests on, in the words that the inbox, the CLI and the Temporal UI share.
import type { BudgetOverrun } from './budgets.ts';
import type { Origin } from './policy.ts';

export function describeOrigin({ from, tool }: Origin): string {
  if (from === 'user') return "the user's own words";
  if (from === 'nowhere') return 'the model came up with it';
  if (tool === undefined) return from === 'tool' ? "a tool's result" : 'a document that the user attached';
  return from === 'tool' ? `a result of ${tool}` : `a result of ${tool}, which outsiders can write`;
}

export const describeOverrun = ({ name, per, amount, left, limit, spent, reserved }: BudgetOverrun): string =>
  `It takes ${amount} from the ${per}'s budget ${name}, which has ${left} of ${limit} left (${spent} spent, ${reserved} reserved).`;
