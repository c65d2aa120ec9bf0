import { isAttachment, textOf } from '../contract/content.ts';
import type { ConversationInput } from '../contract/conversations.ts';
import { hasCode } from '../temporal/failures.ts';
import { timeOf } from '../temporal/history.ts';
import { decodeFirst } from '../temporal/payloads.ts';
import { request, type TemporalAccess } from '../temporal/queries.ts';

export interface SubAgentStart {
  id: string;
  agent: string;
  task?: string;
  at: number;
}

/** The sub-agents that a conversation has started, oldest first. Its log lacks their ids, and search can lag. */
export async function subAgentStarts(temporal: TemporalAccess, id: string, runId?: string): Promise<SubAgentStart[]> {
  const { client, settings } = temporal;
  const { events } = await request(temporal, id, () => client.workflow.getHandle(id, runId).fetchHistory());
  const previous = events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
  const starts: SubAgentStart[] = [];
  for (const event of events?.splice(0) ?? []) {
    const { workflowId, input } = event.startChildWorkflowExecutionInitiatedEventAttributes ?? {};
    if (!workflowId) continue;
    const context = { type: 'workflow', namespace: settings.namespace, workflowId } as const;
    const { agent, question } = (await decodeFirst<ConversationInput>(client, input?.payloads, context)) ?? {};
    if (!agent || !question) continue;
    const task = isAttachment(question.content) ? undefined : textOf(question.content);
    starts.push({ id: workflowId, agent, task, at: timeOf(event) });
  }
  if (!previous) return starts;
  try {
    return [...(await subAgentStarts(temporal, id, previous)), ...starts];
  } catch (error) {
    // Retention has removed the earlier runs.
    if (hasCode(error, 'not_found')) return starts;
    throw error;
  }
}
