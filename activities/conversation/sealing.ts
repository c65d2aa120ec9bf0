import type { Activities } from '../../contract/activities.ts';
import type { SegmentRef } from '../../contract/log.ts';
import { SIGNALS, WORKFLOWS } from '../../contract/names.ts';
import { hasCode } from '../../temporal/failures.ts';
import { readLog } from '../../temporal/log-reader.ts';
import { request, type Target, type TemporalAccess } from '../../temporal/queries.ts';
import { sealEntries } from '../../temporal/sealed-log.ts';
import { ownedBy } from '../../temporal/segments.ts';
import { withHeartbeat } from '../heartbeat.ts';
import { currentRun, type Host, temporalOf } from '../host.ts';

type Sealing = Parameters<Activities['steadyhand.seal']>[0];

/** Pulls entries by query and starts segments with them, so that they do not enter the conversation's history again. */
export const sealLog = (temporal: TemporalAccess, run: Target, { from, to, sealed }: Sealing): Promise<SegmentRef[]> =>
  sealEntries(temporal, run.id, { sealed, entries: readLog(temporal, run, { from, to }) });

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
  (host: Host, { ifMissing } = { ifMissing: false }): Activities['steadyhand.isOpen'] =>
  async (id) => {
    const temporal = temporalOf(host);
    try {
      const { status } = await request(temporal, id, () => temporal.client.workflow.getHandle(id).describe());
      return status.name === 'RUNNING' || status.name === 'PAUSED' || status.name === 'CONTINUED_AS_NEW';
    } catch (error) {
      if (hasCode(error, 'not_found')) return ifMissing;
      throw error;
    }
  };
