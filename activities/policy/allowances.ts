import type { Activities } from '../../contract/activities.ts';
import { type Allowance, isLimit, type LedgerRef } from '../../contract/budgets.ts';
import { SteadyhandError } from '../../contract/errors.ts';
import type { User } from '../../contract/user.ts';
import type { Budget } from '../../definitions/budget.ts';
import { budgetsOf } from '../../definitions/config.ts';
import { readStanding } from '../../temporal/ledgers.ts';
import { isOpenActivity } from '../conversation/sealing.ts';
import { withHookTimeout } from '../hook-timeout.ts';
import { type Host, temporalOf } from '../host.ts';
import { digest } from '../json.ts';

/** Who spends, and in which deployment. `rootId` is the conversation at the top. */
export interface Spender {
  taskQueue: string;
  user: User;
  rootId: string;
}

/** The id holds a hash of the owner, because workflow ids are never encrypted. */
export function ledgerOf({ name, per }: Budget, { taskQueue, user, rootId }: Spender): LedgerRef {
  const tenant = user.tenant ?? null;
  const owner = { conversation: [rootId], user: [tenant, user.id], tenant: [tenant] }[per];
  return { name, id: `steadyhand-budget/${name}/${digest(taskQueue, per, owner)}` };
}

export async function allowanceOf(budget: Budget, spender: Spender): Promise<Allowance> {
  const { limit: given, windowMs, per } = budget;
  const limit = typeof given === 'function' ? await withHookTimeout(() => given(spender.user)) : given;
  if (!isLimit(limit)) throw new TypeError(`The limit of "${budget.name}" must be a number of 0 or more.`);
  return {
    ...ledgerOf(budget, spender),
    limit,
    windowMs,
    conversationId: per === 'conversation' ? spender.rootId : undefined,
  };
}

export const readBudgetActivity =
  (host: Host): Activities['steadyhand.readBudget'] =>
  async ({ name, user, conversationId }) => {
    const budgets = budgetsOf([...host.catalog.agents.values()]);
    const budget = budgets.find((one) => one.name === name);
    if (!budget) {
      const known = budgets.map((one) => one.name).join(', ') || 'none';
      return {
        code: 'not_found',
        problem: `No agent uses a budget ${JSON.stringify(name)}. The worker's budgets: ${known}.`,
      };
    }
    if (budget.per === 'conversation' && conversationId === undefined) {
      return {
        code: 'invalid_argument',
        problem: `The budget "${name}" is per conversation. Give conversationId too.`,
      };
    }
    const spender = { taskQueue: host.settings.taskQueue, user, rootId: conversationId ?? '' };
    const allowance = await allowanceOf(budget, spender).catch(() => undefined);
    if (!allowance)
      return { code: 'invalid_definition', problem: `The limit of "${name}" gave no number for this user.` };
    return readStanding(temporalOf(host), allowance).catch((error: unknown) => {
      if (!(error instanceof SteadyhandError)) throw error;
      const where = `Look at its workflow, ${allowance.id}`;
      return { code: error.code, problem: `The budget "${name}" could not be read. ${where}. ${error.message}` };
    });
  };

export const whichHaveEndedActivity =
  (host: Host): Activities['steadyhand.whichHaveEnded'] =>
  async (ids) => {
    const ended: string[] = [];
    for (const id of ids) if (!(await isOpenActivity(host)(id))) ended.push(id);
    return ended;
  };
