// A workflow that has ended takes no signal. Each of its settlements is a segment whose id is made from the write's, so
// Temporal lets only one exist. The segment is deleted with the conversation, and is kept at least as long.
import { createHash } from 'node:crypto';
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import type { Entry } from '../../contract/log.ts';
import type { Settlement, SettlementResult, UnknownWrite } from '../../contract/writes.ts';
import { hasCode } from '../../temporal/failures.ts';
import { request, type TemporalAccess } from '../../temporal/queries.ts';
import { segmentId, writeSegment } from '../../temporal/segments.ts';

export type StoredSettlement = Settlement & { settlementId: string };
export type SettlementEntry = Extract<Entry, { type: 'settlement' }> & { at: number };

const nameFor = (writeId: string): string => `settlement-${createHash('sha256').update(writeId).digest('base64url')}`;

async function storedFor(temporal: TemporalAccess, writeId: string): Promise<SettlementEntry | undefined> {
  const id = segmentId(nameFor(writeId));
  try {
    const { memo, startTime } = await request(temporal, id, () => temporal.client.workflow.getHandle(id).describe());
    const { settlement } = (memo as { steadyhand: { settlement: StoredSettlement } }).steadyhand;
    const result = { status: 'recorded', settlementId: settlement.settlementId } as const;
    return { type: 'settlement', settlement, result, at: startTime.getTime() };
  } catch (error) {
    if (hasCode(error, 'not_found')) return undefined;
    throw error;
  }
}

/** The settlements of these writes, oldest first. */
export async function readSettlements(temporal: TemporalAccess, writes: UnknownWrite[]): Promise<SettlementEntry[]> {
  const found = await Promise.all(writes.map(({ id }) => storedFor(temporal, id)));
  return found.filter((one) => one !== undefined).sort((a, b) => a.at - b.at);
}

export const alreadySettled = (settlementId: string, outcome: string | undefined): SettlementResult => ({
  status: 'already_settled',
  settlementId,
  detail: `It was already settled as ${outcome}.`,
});

export async function storeSettlement(
  temporal: TemporalAccess,
  conversationId: string,
  settlement: StoredSettlement,
): Promise<SettlementResult> {
  const { writeId, settlementId } = settlement;
  try {
    const options = { name: nameFor(writeId), memo: { settlement } };
    await writeSegment(temporal, conversationId, { kind: 'entries', entries: [] }, options);
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    const earlier = await storedFor(temporal, writeId);
    if (earlier?.result.settlementId !== settlementId) return alreadySettled(settlementId, earlier?.settlement.outcome);
  }
  return { status: 'recorded', settlementId };
}
