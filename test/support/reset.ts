import { randomUUID } from 'node:crypto';

/** Resets to the end of the last workflow task before the first event that matches. */
export async function reset({ env, chat, handle }, isTarget) {
  const { events } = await handle.fetchHistory();
  const point = events
    .slice(0, events.findIndex(isTarget))
    .findLast((event) => event.workflowTaskCompletedEventAttributes);
  const { runId } = await handle.describe();
  await env.client.temporal.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: chat.id, runId },
    workflowTaskFinishEventId: point.eventId,
    requestId: randomUUID(),
    reason: 'A test.',
  });
}

export const scheduling = (name) => (event) =>
  event.activityTaskScheduledEventAttributes?.activityType.name === `steadyhand.${name}`;
