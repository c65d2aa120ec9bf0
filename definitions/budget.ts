import type { Duration } from '@temporalio/common';
import type { Need } from '../contract/approvals.ts';
import { isLimit } from '../contract/budgets.ts';
import type { User } from '../contract/user.ts';
import { type ApprovalRule, toNeed } from './approval-rule.ts';
import { Checks, type Warning } from './checks.ts';
import type { WithTerms } from './tool-context.ts';

/** What `defineBudget` takes. */
export interface BudgetOptions {
  /** With the owner, the name identifies what has been spent. Renaming a budget starts it afresh. */
  name: string;
  /**
   * Whose budget it is. A sub-agent spends from the conversation at the top. Users without a tenant count as one
   * tenant.
   */
  per: 'conversation' | 'user' | 'tenant';
  /** In the unit of the amounts that tools spend, such as cents. A function is asked for every call. */
  limit: number | ((user: User) => number | Promise<number>);
  /** What was spent longer ago than this no longer counts. Default: it counts for ever. */
  window?: Duration;
  /** Who may approve a call past the limit. Default: nobody, so it is refused. */
  over?: 'refuse' | ApprovalRule['by'];
}

/**
 * A checked budget. Its fields are for the runtime; only `name` is stable.
 * @opaque
 */
export interface Budget extends Pick<BudgetOptions, 'name' | 'per' | 'limit'> {
  kind: 'budget';
  warnings: Warning[];
  windowMs?: number;
  over?: Need;
}

export interface Spending<Input = Record<string, unknown>, Terms = unknown> {
  budget: Budget;
  /** What the call takes from the budget. A negative or non-finite amount refuses the call. */
  amount(input: Input, context: { user: User } & WithTerms<Terms>): number | Promise<number>;
}

/** A limit on the sum of an amount over many calls, which holds across conversations and workers. */
export function defineBudget(options: BudgetOptions): Budget {
  const checks = new Checks(`Budget ${JSON.stringify(options?.name ?? '')}`);
  checks.keys(options, ['name', 'per', 'limit', 'window', 'over']);
  const { name, per, limit, window, over = 'refuse' } = options;
  checks.name(name);
  if (!['conversation', 'user', 'tenant'].includes(per)) {
    checks.fail('does not say whose it is. Set per to "conversation", "user" or "tenant".');
  }
  if (typeof limit === 'function') checks.functions({ limit });
  else if (!isLimit(limit)) checks.fail('has an invalid limit. Give a number of 0 or more, or a function of the user.');
  if (typeof over === 'string' && over !== 'refuse' && over !== 'user') {
    checks.fail('has an invalid over. Use "refuse", "user" or { role: "finance" }.');
  }
  return {
    kind: 'budget',
    name,
    per,
    limit,
    warnings: checks.warnings,
    windowMs: window === undefined ? undefined : checks.duration('window', window),
    over: over === 'refuse' ? undefined : toNeed(over, checks, 'over'),
  };
}

export function checkSpends(spends: readonly Spending<never>[], checks: Checks): void {
  if (!Array.isArray(spends)) checks.fail('has invalid spends. Give a list such as [{ budget, amount }].');
  const names = new Set<string>();
  for (const spending of spends) {
    checks.keys(spending, ['budget', 'amount'], 'spends');
    const { budget, amount } = spending;
    if (budget?.kind !== 'budget') checks.fail('has an invalid spends.budget. Give one made by defineBudget.');
    checks.functions({ 'spends.amount': amount ?? null });
    if (names.has(budget.name)) checks.fail(`spends from "${budget.name}" twice. Add the amounts up in one entry.`);
    names.add(budget.name);
  }
}
