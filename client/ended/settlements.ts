import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import type { SettlementResult, UnknownWrite } from '../../contract/writes.ts';
import type { TemporalAccess } from '../../temporal/queries.ts';
import { writeSegment } from '../../temporal/segments.ts';
import {
  type SettlementEntry,
  type StoredSettlement,
  settlementName,
  storedSettlement,
} from '../../temporal/settlements.ts';

/** The settlements of these writes, oldest first. */
export async function readSettlements(temporal: TemporalAccess, writes: UnknownWrite[]): Promise<SettlementEntry[]> {
  const found = await Promise.all(writes.map(({ id }) => storedSettlement(temporal, id)));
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
    const options = { name: settlementName(writeId), memo: { settlement } };
    await writeSegment(temporal, conversationId, { kind: 'entries', entries: [] }, options);
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    const earlier = await storedSettlement(temporal, writeId);
    if (earlier?.result.settlementId !== settlementId) return alreadySettled(settlementId, earlier?.settlement.outcome);
  }
  return { status: 'recorded', settlementId };
}
