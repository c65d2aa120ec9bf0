import { randomUUID } from 'node:crypto';
import { SteadyhandError } from '../contract/errors.ts';
import { QUERIES, WORKFLOWS } from '../contract/names.ts';
import { SEGMENT_VERSION, type Segment, type SegmentBody } from '../contract/segments.ts';
import { tag } from '../contract/tags.ts';
import { query, request, type TemporalAccess } from './queries.ts';

export interface SegmentOptions {
  /** Makes the segment one of a kind: writing it again throws `WorkflowExecutionAlreadyStartedError`. */
  name?: string;
  /** What can be read of it without a worker. */
  memo?: object;
  /** Its conversation has yet to start. */
  beforeStart?: boolean;
}

export const segmentId = (name: string): string => `steadyhand-segment/${name}`;

export async function writeSegment(
  temporal: TemporalAccess,
  conversationId: string,
  body: SegmentBody,
  { name = randomUUID(), memo, beforeStart }: SegmentOptions = {},
): Promise<string> {
  const workflowId = segmentId(name);
  const segment: Segment = { version: SEGMENT_VERSION, conversationId, body, beforeStart };
  await request(temporal, undefined, () =>
    temporal.client.workflow.start(WORKFLOWS.segment, {
      workflowId,
      taskQueue: temporal.settings.taskQueue,
      args: [segment],
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      memo: { steadyhand: { ...memo, parentId: conversationId } },
      searchAttributes: { SteadyhandOwner: [tag(conversationId)] },
      staticSummary: 'Holds part of a conversation, and ends after it',
    }),
  );
  return workflowId;
}

export async function readSegment(temporal: TemporalAccess, id: string): Promise<SegmentBody> {
  const { version, body } = await query<Segment>(temporal, { id }, { name: QUERIES.segment });
  if (version > SEGMENT_VERSION) {
    throw new SteadyhandError('invalid_settings', `Segment ${id} was written by a newer Steadyhand. Upgrade this one.`);
  }
  return body;
}

/** Lists the workflows of one type whose owner's tag is this conversation's. Tags collide, so check each. */
export const ownedBy = (conversationId: string, workflowType: string): string =>
  `SteadyhandOwner = '${tag(conversationId)}' AND WorkflowType = '${workflowType}'`;
