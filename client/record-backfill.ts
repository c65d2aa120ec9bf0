// Copies what Temporal has to the record, for the conversations that do not deliver it themselves.
import type { WorkflowExecutionDescription } from '@temporalio/client';
import type { ConversationInput } from '../contract/conversations.ts';
import type { LogEntry } from '../contract/log.ts';
import { SIGNALS } from '../contract/names.ts';
import type { LogHead, RecordStore } from '../contract/record.ts';
import { forRecord, type LogOwner, type RecordEntry } from '../contract/record-entries.ts';
import { hasCode } from '../temporal/failures.ts';
import { isOpen } from '../temporal/history.ts';
import { decodeFirst } from '../temporal/payloads.ts';
import { request } from '../temporal/queries.ts';
import { addAbandonedRun, logKeyOf, recordEntries, storeEntries } from '../temporal/record-copy.ts';
import { explainRequest } from '../temporal/requests.ts';
import { readEndedRun } from './ended/ended-run.ts';
import { Epilogue } from './ended/epilogue.ts';
import { inBatches, ownerOf, visibilityQuery } from './listing.ts';
import { readEntries } from './reading.ts';
import type { ClientAccess } from './transport/access.ts';
import { describeOwn } from './transport/scope.ts';
import { signal } from './transport/signals.ts';
import { warn } from './warn.ts';

export interface BackfillOptions {
  /** Leave out the conversations that ended before this time. Default: those that a prune has reached. */
  from?: number;
  /** Also end those that the record has open and Temporal no longer has. */
  closeMissing?: boolean;
  /** Also copy the conversations that the record has seen end. */
  again?: boolean;
}

export interface Backfilled {
  copied: number;
  skipped: number;
  closed: number;
  failed: { id: string; message: string }[];
}

/** A run's input names its parent, whether it is the first or carries a state. */
async function parentOf(temporal: ClientAccess, { workflowId, runId }: WorkflowExecutionDescription) {
  const { client, settings } = temporal;
  const first = { namespace: settings.namespace, execution: { workflowId, runId }, maximumPageSize: 1 };
  const { history } = await request(temporal, workflowId, () =>
    client.workflowService.getWorkflowExecutionHistory(first),
  );
  const input = await decodeFirst<ConversationInput & { carried?: ConversationInput }>(
    client,
    history?.events?.[0]?.workflowExecutionStartedEventAttributes?.input?.payloads,
    { type: 'workflow', namespace: settings.namespace, workflowId },
  );
  const { parent } = input?.carried ?? input ?? {};
  return parent && { id: parent.id, rootId: parent.rootId, callId: parent.call?.callId };
}

async function collect(entries: AsyncIterable<RecordEntry>): Promise<RecordEntry[]> {
  const all: RecordEntry[] = [];
  for await (const entry of entries) all.push(entry);
  return all;
}

/** An ended conversation's log grows only by settlements. Looking for those costs less than reading it again. */
async function isComplete(temporal: ClientAccess, id: string, head: LogHead): Promise<boolean> {
  if (!head.ended) return false;
  return !head.awaitsSettlement || (await readEndedRun(temporal, id))?.state.cursor === head.length;
}

/** A sub-agent is pruned only with the conversations above it. */
async function endedBefore(temporal: ClientAccess, run: WorkflowExecutionDescription, time: number): Promise<boolean> {
  if (!run.closeTime || run.closeTime.getTime() >= time) return false;
  const parentId = ownerOf(run)?.parentId;
  if (parentId === undefined) return true;
  try {
    return await endedBefore(temporal, await describeOwn(temporal, parentId), time);
  } catch (error) {
    if (hasCode(error, 'not_found')) return true;
    throw error;
  }
}

interface Copying {
  again?: boolean;
  /** What ended before this time, and is not in the record, stays out. */
  prunedBefore?: number;
}

/** Copies one conversation, and what resets abandoned among `runIds`. Says whether there was anything to copy. */
async function copyConversation(
  temporal: ClientAccess,
  record: RecordStore,
  id: string,
  { again = false, prunedBefore = 0, runIds = [] }: Copying & { runIds?: string[] },
): Promise<boolean> {
  const run = await describeOwn(temporal, id);
  const [key, { agent, user, parentId } = {}] = [logKeyOf(run), ownerOf(run)];
  const head = await record.head(key);
  if (!agent || !user) return false;
  if (head && !isOpen(run) && !again && (await isComplete(temporal, id, head))) return false;
  if (!head && (await endedBefore(temporal, run, prunedBefore))) return false;
  // A conversation learns of the record when a turn begins. This one may be waiting for an approval.
  if (!head && isOpen(run)) await signal(temporal, id, SIGNALS.record);
  const owner = { key, id, agent, user, parent: parentId === undefined ? undefined : await parentOf(temporal, run) };
  const entries = await collect(recordEntries(temporal, readEntries(temporal, id, { from: 0 }), record.keepsMessages));
  // This machine's clock may be ahead of the server's, and would then make newer entries look abandoned.
  const asOf = entries.at(-1)?.at ?? 0;
  await storeEntries(record, { owner, runId: run.runId, asOf, length: entries.length }, entries);
  for (const runId of runIds)
    if (runId !== run.runId)
      await addAbandonedRun(temporal, record, { owner, runId, copied: Number.POSITIVE_INFINITY });
  return entries.length > 0;
}

/** No workflow delivers a settlement that came after its end. The settlement stands even if this fails. */
export async function copySettlement(temporal: ClientAccess, id: string): Promise<void> {
  if (!temporal.record) return;
  await copyConversation(temporal, temporal.record, id, { again: true }).catch((error: Error) =>
    warn(`The settlement is not in the record yet. Run \`steadyhand record backfill\`. ${error.message}`),
  );
}

async function* runsMatching(temporal: ClientAccess, clause: string | undefined) {
  try {
    yield* temporal.client.workflow.list({ query: visibilityQuery(temporal, [clause]), pageSize: 100 });
  } catch (error) {
    throw explainRequest(temporal, error);
  }
}

/** A conversation that cannot be read is reported, and does not hold up the others. */
async function copyMatching(temporal: ClientAccess, record: RecordStore, clause: string | undefined, copying: Copying) {
  const runsById = new Map<string, string[]>();
  for await (const { workflowId, runId } of runsMatching(temporal, clause))
    runsById.set(workflowId, [...(runsById.get(workflowId) ?? []), runId]);
  const result: Backfilled = { copied: 0, skipped: 0, closed: 0, failed: [] };
  const copy = async ([id, runIds]: [string, string[]]) => {
    try {
      result[(await copyConversation(temporal, record, id, { ...copying, runIds })) ? 'copied' : 'skipped']++;
    } catch (error) {
      if (hasCode(error, 'not_found')) result.skipped++;
      else if (hasCode(error, 'stuck', 'missing_key', 'temporal_error', 'overloaded'))
        result.failed.push({ id, message: error.message });
      else throw error;
    }
  };
  for await (const batch of inBatches(runsById)) await Promise.all(batch.map(copy));
  return result;
}

async function isGone(temporal: ClientAccess, { id, key }: LogOwner): Promise<boolean> {
  try {
    return logKeyOf(await request(temporal, id, () => temporal.client.workflow.getHandle(id).describe())) !== key;
  } catch (error) {
    if (hasCode(error, 'not_found')) return true;
    throw error;
  }
}

/** Ends, as terminated, the conversations that the record has open and Temporal no longer has. Counts them. */
async function closeMissing(temporal: ClientAccess, record: RecordStore): Promise<number> {
  let count = 0;
  for await (const owner of record.unfinished()) {
    if (!(await isGone(temporal, owner))) continue;
    const [stored, epilogue] = [await collect(record.entries(owner.id, owner.key)), new Epilogue()];
    // The epilogue reads no field that the record leaves out.
    for (const entry of stored) epilogue.read(entry as LogEntry);
    const at = stored.at(-1)?.at ?? 0;
    const owed = [...epilogue.entries(owner.id, at, [])].map((entry, index) =>
      forRecord({ ...entry, seq: stored.length + index, at }),
    );
    const log = { owner, runId: '', asOf: at, length: stored.length + owed.length };
    await storeEntries(record, log, [...stored.slice(-1), ...owed]);
    count++;
  }
  return count;
}

const endedSince = (time: number): string => `CloseTime >= '${new Date(time).toISOString()}'`;

export async function backfill(temporal: ClientAccess, record: RecordStore, options: BackfillOptions) {
  const clause =
    options.from === undefined ? undefined : `(ExecutionStatus = 'Running' OR ${endedSince(options.from)})`;
  const prunedBefore = options.from === undefined ? await record.prunedBefore() : 0;
  const result = await copyMatching(temporal, record, clause, { again: options.again, prunedBefore });
  return { ...result, closed: options.closeMissing ? await closeMissing(temporal, record) : 0 };
}

const LOOK_EVERY_MS = 5_000;
/** Covers the lag of search, and clocks that differ. */
const OVERLAP_MS = 5 * 60_000;

/** A terminated workflow delivers nothing. Gives a function that copies those which have ended since it last ran. */
export function cutShortCopier(temporal: ClientAccess, record: RecordStore): () => Promise<void> {
  let last: { at: number; look: Promise<void> } | undefined;
  let since: number | undefined;
  async function look(): Promise<void> {
    const startedAt = Date.now();
    const lately = since === undefined ? '' : ` AND ${endedSince(since - OVERLAP_MS)}`;
    const clause = `ExecutionStatus IN ('Terminated', 'TimedOut', 'Failed')${lately}`;
    const { failed } = await copyMatching(temporal, record, clause, { prunedBefore: await record.prunedBefore() });
    if (failed.length === 0) since = startedAt;
  }
  return () => {
    if (last && Date.now() - last.at < LOOK_EVERY_MS) return last.look;
    const next = { at: Number.POSITIVE_INFINITY, look: look().finally(() => Object.assign(next, { at: Date.now() })) };
    last = next;
    return next.look;
  };
}
