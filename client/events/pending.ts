// What a conversation has under way, as the server tells it. Asking needs no worker and adds nothing to history.

import type { RetryHeartbeat } from '../../contract/activities.ts';
import { type DraftPiece, pieceIn, type ReplyHeartbeat, senderOf } from '../../contract/drafts.ts';
import { DETACHED_MEMO, toolActivityName, WORKFLOWS } from '../../contract/names.ts';
import { decodeFirst } from '../../temporal/payloads.ts';
import { request, type TemporalAccess } from '../../temporal/queries.ts';

type PendingActivity = NonNullable<Awaited<ReturnType<typeof describe>>['pendingActivities']>[number];

/** Unlike the bare request, the handle's fetches the heartbeats that went to external storage. */
const describe = async (temporal: TemporalAccess, workflowId: string) => {
  const { raw, memo } = await request(temporal, workflowId, () =>
    temporal.client.workflow.getHandle(workflowId).describe(),
  );
  return { ...raw, detached: (memo?.[DETACHED_MEMO] ?? []) as string[] };
};

function heartbeatOf<Details>({ client, settings }: TemporalAccess, workflowId: string, activity: PendingActivity) {
  const [namespace, activityId] = [settings.namespace, activity.activityId ?? undefined];
  const context = { type: 'activity', namespace, workflowId, activityId, isLocal: false } as const;
  return decodeFirst<Details>(client, activity.heartbeatDetails?.payloads, context);
}

/** One attempt at a request to the model, and what its latest heartbeat says. */
export interface ModelCall {
  sender: string;
  attempt: number;
  piece?: DraftPiece;
  textless: boolean;
  isBroadcast: boolean;
}

export async function pendingModelCall(temporal: TemporalAccess, workflowId: string): Promise<ModelCall | undefined> {
  const { pendingActivities, workflowExecutionInfo: info } = await describe(temporal, workflowId);
  const call = pendingActivities?.findLast(({ activityType }) => activityType?.name === 'steadyhand.model');
  if (!call) return undefined;
  const attempt = call.attempt ?? 1;
  const heartbeat = await heartbeatOf<ReplyHeartbeat>(temporal, workflowId, call);
  return {
    sender: senderOf(info?.execution?.runId ?? '', call.activityId ?? '', attempt),
    attempt,
    piece: pieceIn(heartbeat, attempt),
    textless: heartbeat !== undefined && 'textless' in heartbeat,
    isBroadcast: heartbeat !== undefined && 'broadcast' in heartbeat,
  };
}

/** Whether any tool runs, the reads that are being tried again, and the ids of the sub-agents that have started. */
export async function pendingCalls(
  temporal: TemporalAccess,
  workflowId: string,
): Promise<{ running: boolean; retries: RetryHeartbeat[]; subAgents: string[] }> {
  const { pendingActivities, pendingChildren, detached } = await describe(temporal, workflowId);
  const tools = (pendingActivities ?? []).filter(({ activityType }) =>
    activityType?.name?.startsWith(toolActivityName('')),
  );
  const retried = tools.filter(({ attempt }) => (attempt ?? 1) > 1);
  const heartbeats = await Promise.all(retried.map((one) => heartbeatOf<RetryHeartbeat>(temporal, workflowId, one)));
  const children = (pendingChildren ?? []).flatMap(({ workflowId, runId, workflowTypeName }) =>
    workflowId && runId && workflowTypeName === WORKFLOWS.conversation ? [workflowId] : [],
  );
  return {
    running: tools.length > 0,
    retries: heartbeats.flatMap((heartbeat) => (heartbeat?.callId ? [heartbeat] : [])),
    subAgents: [...children, ...detached],
  };
}
