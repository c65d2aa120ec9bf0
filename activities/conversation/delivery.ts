import { ApplicationFailure, activityInfo, log } from '@temporalio/activity';
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import type { Activities } from '../../contract/activities.ts';
import { WORKFLOWS } from '../../contract/names.ts';
import type { Batch, Delivery, Receipt } from '../../contract/record-entries.ts';
import { tag } from '../../contract/tags.ts';
import { hasCode } from '../../temporal/failures.ts';
import { successorOf } from '../../temporal/history.ts';
import { readLog } from '../../temporal/log-reader.ts';
import { quoted, request, type TemporalAccess } from '../../temporal/queries.ts';
import { addAbandonedRun, type RecordWriter, recordEntries, storeEntries } from '../../temporal/record-copy.ts';
import { withHeartbeat } from '../heartbeat.ts';
import { currentRun, type Host, temporalOf } from '../host.ts';
import { withDeadline } from './record-deadline.ts';

const WAIT_MS = 10_000;
/** Someone may be waiting for the conversation's end. */
const LAST_WAIT_MS = 2_000;
/** During a deploy, only some workers have the record. */
const WITHOUT_RECORD_MS = 60 * 60_000;

/** Gives nothing if the delivery has no entries, or if they were made for a record that keeps other things. */
function storeInline(record: RecordWriter, delivery: Delivery, runId: string): Promise<Receipt> | undefined {
  const { owner, asOf, length, entries, withText } = delivery;
  if (!entries || withText !== record.keepsMessages) return undefined;
  return storeEntries(record, { owner, runId, asOf, length }, entries);
}

/** Goes on from where the record is, so each attempt at a long log gets further than the last. */
async function storeByQuery(temporal: TemporalAccess, record: RecordWriter, copy: Omit<Batch, 'entries'>) {
  const { owner, runId, length } = copy;
  const stored = (await record.head(owner.key))?.length ?? 0;
  for (let from = Math.max(0, Math.min(stored, length) - 1); ; ) {
    const entries = readLog(temporal, { id: owner.id, runId }, { from, to: length });
    const receipt = await storeEntries(record, copy, recordEntries(temporal, entries, record.keepsMessages));
    if (receipt.status !== 'resend') return;
    if (from === 0) throw new Error('The record changed during the delivery.');
    from = 0;
  }
}

/** Adds the runs that resets abandoned, and says whether that is complete. Search may lag, so the known run is followed. */
async function addAbandoned(temporal: TemporalAccess, record: RecordWriter, delivery: Delivery, ownRun: string) {
  const { owner, asOf: copied, knownRun } = delivery;
  const runIds = new Set(knownRun ? [knownRun] : []);
  const query = `WorkflowId = ${quoted(owner.id)} AND ExecutionStatus != 'ContinuedAsNew'`;
  for await (const { runId } of temporal.client.workflow.list({ query })) runIds.add(runId);
  runIds.delete(ownRun);
  let isComplete = true;
  for (const runId of runIds) {
    const outcome = await addAbandonedRun(temporal, record, { owner, runId, copied });
    const next = outcome === 'continued' && (await successorOf(temporal, { id: owner.id, runId }));
    if (next && next !== ownRun) runIds.add(next);
    if (outcome === 'too_new') isComplete = false;
    if (outcome === 'unreadable')
      log.warn('A run that a reset abandoned cannot be read for the record', { conversationId: owner.id, runId });
  }
  return isComplete;
}

async function deliver(temporal: TemporalAccess, record: RecordWriter, delivery: Delivery) {
  const { owner, asOf, length, knownRun, runId = currentRun().runId } = delivery;
  const receipt = await storeInline(record, delivery, runId);
  if (!receipt || receipt.status === 'resend') await storeByQuery(temporal, record, { owner, runId, asOf, length });
  const isCaughtUp = knownRun === runId || (await addAbandoned(temporal, record, delivery, runId));
  return { knownRun: isCaughtUp ? runId : knownRun };
}

export const recordActivity =
  (host: Host): Activities['steadyhand.record'] =>
  async (delivery) => {
    const { record } = host;
    if (!record) {
      throw ApplicationFailure.create({
        message: 'This worker has no record. Give all workers the same one.',
        nonRetryable: Date.now() - activityInfo().scheduledTimestampMs > WITHOUT_RECORD_MS,
      });
    }
    try {
      return await withHeartbeat(() => deliver(temporalOf(host), withDeadline(record, WAIT_MS), delivery));
    } catch (error) {
      throw hasCode(error, 'not_found') ? ApplicationFailure.nonRetryable(error.message) : error;
    }
  };

async function startDeliveryWorkflow(temporal: TemporalAccess, delivery: Delivery & { runId: string }): Promise<void> {
  const { owner, runId, asOf, length } = delivery;
  try {
    await request(temporal, undefined, () =>
      temporal.client.workflow.start(WORKFLOWS.delivery, {
        workflowId: `steadyhand-delivery/${runId}/${length}.${asOf}`,
        taskQueue: temporal.settings.taskQueue,
        args: [delivery],
        memo: { steadyhand: { parentId: owner.id } },
        searchAttributes: { SteadyhandOwner: [tag(owner.id)] },
        staticSummary: 'Copies the end of a conversation to the record',
      }),
    );
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  }
}

/** A local activity cannot query its own workflow, so whatever needs that is left to the delivery workflow too. */
export const recordLastActivity =
  (host: Host): Activities['steadyhand.recordLast'] =>
  async (delivery) => {
    const [{ record }, { runId }] = [host, currentRun()];
    const storing = record && storeInline(withDeadline(record, LAST_WAIT_MS), delivery, runId);
    // The delivery workflow meets the same failure, and reports it.
    const receipt = await storing?.catch(() => undefined);
    if (receipt && receipt.status !== 'resend' && delivery.knownRun === runId) return;
    await startDeliveryWorkflow(temporalOf(host), { ...delivery, runId });
  };
