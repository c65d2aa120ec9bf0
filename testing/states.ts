import type { Client } from '../client/connect.ts';
import type { ConversationState } from '../contract/conversations.ts';
import { WORKFLOWS } from '../contract/names.ts';

/** The states of a conversation and of its running sub-agents, its own first. */
export async function statesUnder(client: Client, id: string): Promise<ConversationState[]> {
  const states = [await client.conversations.get(id).state()];
  const { raw } = await client.temporal.workflow.getHandle(id).describe();
  for (const { workflowId, runId, workflowTypeName } of raw.pendingChildren ?? []) {
    if (workflowId && runId && workflowTypeName === WORKFLOWS.conversation)
      states.push(...(await statesUnder(client, workflowId)));
  }
  return states;
}
