import type { DraftHeartbeat } from '../contract/activities.ts';
import { type Link, request } from '../store/queries.ts';

/** The request to the model that is under way, and its partial text. It needs no worker and adds nothing to history. */
export async function pendingModelCall(
  link: Link,
  workflowId: string,
): Promise<{ attempt: number; heartbeat?: DraftHeartbeat } | undefined> {
  const { namespace } = link.settings;
  const { pendingActivities } = await request(link, workflowId, () =>
    link.client.workflowService.describeWorkflowExecution({ namespace, execution: { workflowId } }),
  );
  const call = pendingActivities.findLast(({ activityType }) => activityType?.name === 'steadyhand.model');
  if (!call) return undefined;
  const attempt = call.attempt ?? 1;
  let payloads = call.heartbeatDetails?.payloads ?? [];
  if (payloads.length === 0) return { attempt };

  const { payloadCodecs, payloadConverter } = link.client.options.loadedDataConverter;
  const activityId = call.activityId ?? undefined;
  const context = { type: 'activity', namespace, workflowId, activityId, isLocal: false } as const;
  for (const codec of payloadCodecs.toReversed()) payloads = await codec.decode(payloads, context);
  const heartbeat = payloads[0] && payloadConverter.fromPayload<DraftHeartbeat | undefined>(payloads[0], context);
  // The server keeps the last heartbeat of an attempt that failed.
  return { attempt, heartbeat: heartbeat?.attempt === attempt ? heartbeat : undefined };
}
