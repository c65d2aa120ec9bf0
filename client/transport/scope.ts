// Deployments can share a namespace. A client sees only the conversations on its own task queue.
import type { WorkflowExecutionDescription } from '@temporalio/client';
import { WORKFLOWS } from '../../contract/names.ts';
import { hasCode, noConversation } from '../../temporal/failures.ts';
import { request } from '../../temporal/queries.ts';
import type { ClientAccess } from './access.ts';

/** Temporal refuses to look up a longer id. */
const LONGEST_ID_BYTES = 1_000;

function checkPossible({ settings }: ClientAccess, id: string): void {
  if (id !== '' && id.isWellFormed() && Buffer.byteLength(id) <= LONGEST_ID_BYTES) return;
  throw noConversation(settings, id.slice(0, LONGEST_ID_BYTES));
}

function accept(temporal: ClientAccess, id: string, type: unknown, taskQueue: unknown): void {
  if (type !== WORKFLOWS.conversation || taskQueue !== temporal.settings.taskQueue) {
    throw noConversation(temporal.settings, id);
  }
  temporal.ownIds.set(id, true);
}

/** Throws `not_found` unless the id is this deployment's conversation. It decodes nothing: others have other keys. */
export async function checkOwn(temporal: ClientAccess, id: string): Promise<void> {
  if (temporal.ownIds.has(id)) return;
  const { client, settings } = temporal;
  checkPossible(temporal, id);
  const { workflowExecutionInfo: info } = await request(temporal, id, () =>
    client.workflowService.describeWorkflowExecution({ namespace: settings.namespace, execution: { workflowId: id } }),
  );
  accept(temporal, id, info?.type?.name, info?.taskQueue);
}

export async function describeOwn(temporal: ClientAccess, id: string): Promise<WorkflowExecutionDescription> {
  checkPossible(temporal, id);
  const described = await request(temporal, id, () => temporal.client.workflow.getHandle(id).describe()).catch(
    async (error: unknown) => {
      if (hasCode(error, 'missing_key', 'temporal_error')) await checkOwn(temporal, id);
      throw error;
    },
  );
  accept(temporal, id, described.type, described.taskQueue);
  return described;
}
