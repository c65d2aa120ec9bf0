// Copies logs from Temporal to the record, for conversations' deliveries and for the backfill.
import type { WorkflowExecutionDescription } from '@temporalio/client';
import { isAttachment } from '../contract/content.ts';
import type { LogEntry } from '../contract/log.ts';
import type { RecordStore } from '../contract/record.ts';
import { type Batch, forRecord, type LogOwner, type RecordEntry, wordsOf } from '../contract/record-entries.ts';
import { resolveEntry } from './attachments.ts';
import { hasCode } from './failures.ts';
import { isOpen } from './history.ts';
import { readLog } from './log-reader.ts';
import { endedTarget, isClosedBeforeFirstTask, request, type Target, type TemporalAccess } from './queries.ts';

export type RecordWriter = Pick<RecordStore, 'keepsMessages' | 'head' | 'append' | 'addAbandoned'>;

const BATCH = 500;

export async function* recordEntries(
  temporal: TemporalAccess,
  entries: AsyncIterable<LogEntry>,
  withText: boolean,
): AsyncGenerator<RecordEntry> {
  for await (const entry of entries) {
    const isHeld = withText && isAttachment(wordsOf(entry) ?? '');
    yield forRecord(isHeld ? await resolveEntry(temporal, entry) : entry, withText);
  }
}

/** Each batch begins with the last entry of the one before. */
async function* batchesOf(entries: AsyncIterable<RecordEntry> | RecordEntry[]): AsyncGenerator<RecordEntry[]> {
  let batch: RecordEntry[] = [];
  for await (const entry of entries) {
    if (batch.length === BATCH) {
      yield batch;
      batch = batch.slice(-1);
    }
    batch.push(entry);
  }
  if (batch.length > 0) yield batch;
}

/** Stores the entries, and stops at the first batch that the record does not take. */
export async function storeEntries(
  record: RecordWriter,
  log: Omit<Batch, 'entries'>,
  entries: AsyncIterable<RecordEntry> | RecordEntry[],
) {
  for await (const batch of batchesOf(entries)) {
    const receipt = await record.append({ ...log, entries: batch });
    if (receipt.status !== 'stored') return receipt;
  }
  return { status: 'stored' } as const;
}

export const logKeyOf = ({ raw, runId }: WorkflowExecutionDescription): string =>
  raw.workflowExecutionInfo?.firstRunId || runId;

/** A run that ended before its first task answers no query. Its log is that of the run which it continued from. */
async function readAbandoned(temporal: TemporalAccess, target: Target, withText: boolean): Promise<RecordEntry[]> {
  const { id, runId } = target;
  const entries: RecordEntry[] = [];
  try {
    for await (const entry of recordEntries(temporal, readLog(temporal, target, { from: 0 }), withText))
      entries.push(entry);
    return entries;
  } catch (error) {
    if (!isClosedBeforeFirstTask(error)) throw error;
    const { events } = await request(temporal, id, () => temporal.client.workflow.getHandle(id, runId).fetchHistory());
    const previous = events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
    return previous ? readAbandoned(temporal, endedTarget(id, previous), withText) : [];
  }
}

/**
 * Adds what a run did, if a reset abandoned it. `copied` says when the conversation's own branch was seen. A run that
 * ended after that is `too_new`, as the record may not have the reset yet. The log of a run that `continued` as new is
 * the start of its successor's, and is not read.
 */
export async function addAbandonedRun(
  temporal: TemporalAccess,
  record: RecordWriter,
  { owner, runId, copied }: { owner: LogOwner; runId: string; copied: number },
): Promise<'done' | 'continued' | 'too_new' | 'unreadable'> {
  const { id, key } = owner;
  try {
    const run = await request(temporal, id, () => temporal.client.workflow.getHandle(id, runId).describe());
    if (logKeyOf(run) !== key) return 'done';
    if (run.status.name === 'CONTINUED_AS_NEW') return 'continued';
    if (isOpen(run)) return 'done';
    if ((run.closeTime?.getTime() ?? 0) > copied) return 'too_new';
    const entries = await readAbandoned(temporal, endedTarget(id, runId, run.historySize), record.keepsMessages);
    await record.addAbandoned(owner, runId, entries);
    return 'done';
  } catch (error) {
    if (hasCode(error, 'not_found', 'stuck')) return 'unreadable';
    throw error;
  }
}
