import type { Activities } from '../../contract/activities.ts';
import type { LogEntry, SegmentRef } from '../../contract/log.ts';
import { SIGNALS, WORKFLOWS } from '../../contract/names.ts';
import { jsonBytes, SIZES } from '../../contract/sizes.ts';
import { hasCode } from '../../temporal/failures.ts';
import { readLog } from '../../temporal/log-reader.ts';
import { request, type Target, type TemporalAccess } from '../../temporal/queries.ts';
import { ownedBy, writeSegment } from '../../temporal/segments.ts';
import { withHeartbeat } from '../heartbeat.ts';
import { currentRun, type Host, temporalOf } from '../host.ts';

async function* batches(entries: AsyncIterable<LogEntry>): AsyncGenerator<LogEntry[]> {
  let [batch, bytes]: [LogEntry[], number] = [[], 0];
  for await (const entry of entries) {
    const size = jsonBytes(entry);
    if (batch.length > 0 && bytes + size > SIZES.segmentBytes) {
      yield batch;
      [batch, bytes] = [[], 0];
    }
    batch.push(entry);
    bytes += size;
  }
  if (batch.length > 0) yield batch;
}

type Sealing = Parameters<Activities['steadyhand.seal']>[0];

/** Pulls entries by query and starts segments with them, so that they do not enter the conversation's history again. */
export async function sealLog(
  temporal: TemporalAccess,
  run: Target,
  { from, to, sealed }: Sealing,
): Promise<SegmentRef[]> {
  const refs = [...sealed];
  for await (const entries of batches(readLog(temporal, run, { from, to }))) {
    const start = refs.at(-1)?.to ?? 0;
    const id = await writeSegment(temporal, run.id, { kind: 'entries', entries });
    refs.push({ id, from: start, to: start + entries.length });
  }
  if (refs.length <= SIZES.segmentReferences) return refs;
  return [{ id: await writeSegment(temporal, run.id, { kind: 'index', refs }), from: 0, to }];
}

export const sealActivity =
  (host: Host): Activities['steadyhand.seal'] =>
  (sealing) =>
    withHeartbeat(async () => {
      const run = currentRun();
      return { sealed: await sealLog(temporalOf(host), run, sealing), runId: run.runId };
    });

/** Tells a closing conversation's segments so. One that is missed finds out by its own timer. */
export const releaseActivity =
  (host: Host): Activities['steadyhand.release'] =>
  () =>
    withHeartbeat(async () => {
      const [{ client }, { id }] = [temporalOf(host), currentRun()];
      const query = `${ownedBy(id, WORKFLOWS.segment)} AND ExecutionStatus = 'Running'`;
      for await (const { workflowId } of client.workflow.list({ query })) {
        await client.workflow
          .getHandle(workflowId)
          .signal(SIGNALS.close, id)
          .catch(() => undefined);
      }
    });

export const isOpenActivity =
  (host: Host): Activities['steadyhand.isOpen'] =>
  async (id) => {
    const temporal = temporalOf(host);
    try {
      const { status } = await request(temporal, id, () => temporal.client.workflow.getHandle(id).describe());
      return status.name === 'RUNNING' || status.name === 'PAUSED' || status.name === 'CONTINUED_AS_NEW';
    } catch (error) {
      if (hasCode(error, 'not_found')) return false;
      throw error;
    }
  };
