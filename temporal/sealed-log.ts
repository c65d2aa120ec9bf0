import type { LogEntry, SegmentRef } from '../contract/log.ts';
import { jsonBytes, SIZES } from '../contract/sizes.ts';
import type { TemporalAccess } from './queries.ts';
import { type SegmentOptions, writeSegment } from './segments.ts';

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

/** Starts segments with the entries that follow those in `sealed`, and returns the references that replace it. */
export async function sealEntries(
  temporal: TemporalAccess,
  conversationId: string,
  log: { sealed: SegmentRef[]; entries: AsyncIterable<LogEntry> },
  options?: SegmentOptions,
): Promise<SegmentRef[]> {
  const refs = [...log.sealed];
  const end = () => refs.at(-1)?.to ?? 0;
  for await (const entries of batches(log.entries)) {
    const id = await writeSegment(temporal, conversationId, { kind: 'entries', entries }, options);
    refs.push({ id, from: end(), to: end() + entries.length });
  }
  if (refs.length <= SIZES.segmentReferences) return refs;
  return [{ id: await writeSegment(temporal, conversationId, { kind: 'index', refs }, options), from: 0, to: end() }];
}
