import { randomUUID } from 'node:crypto';
import { WorkflowFailedError } from '@temporalio/client';
import type { Activities } from '../contract/activities.ts';
import type { BudgetQuestion, BudgetStanding } from '../contract/budgets.ts';
import { SteadyhandError } from '../contract/errors.ts';
import { checkId, checkUser } from '../contract/input.ts';
import { WORKFLOWS } from '../contract/names.ts';
import type { User } from '../contract/user.ts';
import { noWorker } from '../temporal/failures.ts';
import { explainRequest } from '../temporal/requests.ts';
import { checkOptions } from './options.ts';
import type { ClientAccess } from './transport/access.ts';

export class Budgets {
  readonly #temporal: ClientAccess;

  /** @internal */
  constructor(temporal: ClientAccess) {
    this.#temporal = temporal;
  }

  /**
   * Where a budget stands for a user, or for the user's tenant. One that is per conversation needs `conversationId`. An
   * agent's dollar limits are the budgets `<agent>.user-dollars` and `<agent>.tenant-dollars`. Give the user as their
   * conversations have it, with the tenant and whatever `limit` reads. It throws `not_found` if no agent uses the
   * budget, `invalid_definition` if `limit` gave no number, and `no_worker` if none answered.
   */
  async get(name: string, owner: { user: User; conversationId?: string }): Promise<BudgetStanding> {
    checkOptions('budgets.get()', owner, ['user', 'conversationId']);
    const conversationId =
      owner.conversationId === undefined ? undefined : checkId('conversationId', owner.conversationId);
    const question: BudgetQuestion = { name: checkId('name', name), user: checkUser(owner.user), conversationId };
    const { client, settings, workerWaitMs } = this.#temporal;
    const report = await client.workflow
      .execute<Activities['steadyhand.readBudget']>(WORKFLOWS.budgetReport, {
        workflowId: `steadyhand-budget-report/${randomUUID()}`,
        taskQueue: settings.taskQueue,
        args: [question],
        workflowExecutionTimeout: workerWaitMs() * 3,
      })
      .catch((error: unknown) => {
        throw error instanceof WorkflowFailedError ? noWorker(settings, error) : explainRequest(this.#temporal, error);
      });
    if ('problem' in report) throw new SteadyhandError(report.code, report.problem);
    return report;
  }
}
