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
import { endedTarget, isClosedBeforeFirstTask, request, type TemporalAccess } from './queries.ts';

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

/**
 * Adds what a run did, if a reset abandoned it. `copied` says when the conversation's own branch was seen. A run that
 * ended after that is `too_new`, as the record may not have the reset yet.
 */
export async function addAbandonedRun(
  temporal: TemporalAccess,
  record: RecordWriter,
  { owner, runId, copied }: { owner: LogOwner; runId: string; copied: number },
): Promise<'done' | 'too_new' | 'unreadable'> {
  const { id, key } = owner;
  try {
    const run = await request(temporal, id, () => temporal.client.workflow.getHandle(id, runId).describe());
    // The log of a run that continued as new is the start of its successor's.
    if (isOpen(run) || logKeyOf(run) !== key) return 'done';
    if ((run.closeTime?.getTime() ?? 0) > copied) return 'too_new';
    const log = readLog(temporal, endedTarget(id, runId, run.historySize), { from: 0 });
    const entries: RecordEntry[] = [];
    for await (const entry of recordEntries(temporal, log, record.keepsMessages)) entries.push(entry);
    await record.addAbandoned(owner, runId, entries);
    return 'done';
  } catch (error) {
    if (isClosedBeforeFirstTask(error)) return 'done';
    if (hasCode(error, 'not_found', 'stuck')) return 'unreadable';
    throw error;
  }
}
