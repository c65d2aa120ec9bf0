// A workflow that has ended takes no signal. Each of its settlements is a segment whose id is made from the write's, so
// Temporal lets only one exist. The segment is deleted with the conversation, and is kept at least as long.
import { createHash } from 'node:crypto';
import type { Entry } from '../contract/log.ts';
import type { Settlement } from '../contract/writes.ts';
import { hasCode } from './failures.ts';
import { request, type TemporalAccess } from './queries.ts';
import { segmentId } from './segments.ts';

export type StoredSettlement = Settlement & { settlementId: string };
export type SettlementEntry = Extract<Entry, { type: 'settlement' }> & { at: number };

export const settlementName = (writeId: string): string =>
  `settlement-${createHash('sha256').update(writeId).digest('base64url')}`;

export async function storedSettlement(
  temporal: TemporalAccess,
  writeId: string,
): Promise<SettlementEntry | undefined> {
  const id = segmentId(settlementName(writeId));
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
