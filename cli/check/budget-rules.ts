import type { Tool } from '../../definitions/tool.ts';
import { type Argument, hasType } from './arguments.ts';
import type { RuleFinding } from './finding.ts';
import { wordSet, wordsOf } from './words.ts';

const OF_MONEY = wordSet(`
  amount amounts price cost total cents dollars quantity pay payment payout refund transfer charge withdraw withdrawal
  wire credit discount buy purchase reimburse`);

/** A `when` cannot be read, so it is taken for a threshold wherever a call has a size. */
const hasSize = (tool: Tool, found: readonly Argument[]): boolean =>
  tool.terms !== undefined ||
  found.some((argument) => hasType(argument, 'number', 'integer')) ||
  found.some(({ words }) => [...wordsOf(tool.name), ...words].some((word) => OF_MONEY.has(word)));

export function budgetRules(tool: Tool, found: readonly Argument[]): RuleFinding[] {
  if (tool.spends.length > 0) return tool.spends.flatMap(({ budget }) => budget.warnings);
  if (tool.subAgent || !tool.rules.some(({ when }) => when) || !hasSize(tool, found)) return [];
  return [
    {
      code: 'threshold-without-budget',
      reason:
        'An approval applies only to some calls, and nothing adds the others up. Ten small calls pass where one large one would wait.',
      fix: 'Add spends: [{ budget, amount }], with a budget per user or tenant made by defineBudget.',
    },
  ];
}
