// A sub-agent hands its unknown writes to its parent, unless the parent is gone. Only the parent's log says which it was.
import type { RecordedUnknownWrite } from '../contract/record.ts';
import type { LogOwner } from '../contract/record-entries.ts';
import { cell, chunks } from './cells.ts';
import type { Database } from './schema.ts';

/** A sub-agent's id begins with that of each conversation above it. */
const tookOver = (above: RecordedUnknownWrite, write: RecordedUnknownWrite): boolean =>
  write.conversationId.startsWith(`${above.conversationId}/`) &&
  above.callId === write.callId &&
  above.idempotencyKey === write.idempotencyKey;

/** Leaves each unknown write in this conversation's family listed once, under the highest conversation that has it. */
export async function dropHandedOver(db: Database, { id, parent }: LogOwner): Promise<void> {
  const family = db
    .selectFrom('steadyhand_conversations')
    .select('log')
    .where('root_id', '=', cell(parent?.rootId ?? id));
  const rows = await db
    .selectFrom('steadyhand_unknown_writes')
    .select(['key', 'data'])
    .where('log', 'in', family)
    .execute();
  const writes = rows.map(({ key, data }) => ({ key, write: JSON.parse(data) as RecordedUnknownWrite }));
  const handedOver = writes.filter(
    ({ write }) => !write.settlement && writes.some((one) => tookOver(one.write, write)),
  );
  for (const keys of chunks(handedOver.map(({ key }) => key)))
    await db.deleteFrom('steadyhand_unknown_writes').where('key', 'in', keys).execute();
}
