import type { CallInput } from '../../contract/activities.ts';
import { isAmount } from '../../contract/budgets.ts';
import type { Spending } from '../../definitions/budget.ts';
import { withHookTimeout } from '../hook-timeout.ts';

/** Undefined for an amount that is negative or not finite, which would add to the budget or break its sums. */
export async function amountOf(
  spending: Spending<unknown>,
  input: unknown,
  { user, plan }: CallInput,
): Promise<number | undefined> {
  const amount = await withHookTimeout(() => spending.amount(input, { user, terms: plan.terms?.value }));
  return isAmount(amount) ? amount : undefined;
}
