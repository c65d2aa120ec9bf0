import {
  answers,
  type LogEntry,
  type LogPage,
  type LogRequest,
  type Lookup,
  type LookupResult,
  modelReads,
  type SegmentRef,
} from '../contract/log.ts';
import { QUERIES } from '../contract/names.ts';
import { query, type Target, type TemporalAccess } from './queries.ts';
import { readSegment } from './segments.ts';

export interface LogRange extends LogRequest {
  /** Default: the end of the log. */
  to?: number;
}

async function* readSealed(
  temporal: TemporalAccess,
  refs: SegmentRef[],
  from: number,
  to: number,
): AsyncGenerator<LogEntry> {
  for (const ref of refs) {
    if (ref.to <= from || ref.from >= to) continue;
    const body = await readSegment(temporal, ref.id);
    if (body.kind === 'index') yield* readSealed(temporal, body.refs, from, to);
    if (body.kind === 'entries') yield* body.entries.filter((entry) => entry.seq >= from);
  }
}

/** Reads a range of the log in order, a page at a time, from segments and from the workflow. */
export async function* readLog(temporal: TemporalAccess, target: Target, range: LogRange): AsyncGenerator<LogEntry> {
  const { to = Number.POSITIVE_INFINITY, onlyWhatModelReads } = range;
  const wanted = (entry: LogEntry) => entry.seq < to && (!onlyWhatModelReads || modelReads(entry));
  for (let from = range.from; from < to; ) {
    const input: LogRequest = { from, onlyWhatModelReads };
    const page = await query<LogPage>(temporal, target, { name: QUERIES.log, input });
    for await (const entry of readSealed(temporal, page.sealed, from, to)) if (wanted(entry)) yield entry;
    yield* page.entries.filter(wanted);
    if (page.next >= page.end) return;
    from = page.next;
  }
}

async function findSealed(temporal: TemporalAccess, refs: SegmentRef[], lookup: Lookup): Promise<LogEntry | undefined> {
  for (const ref of refs.toReversed()) {
    const body = await readSegment(temporal, ref.id);
    if (body.kind === 'part') continue;
    const found =
      body.kind === 'index'
        ? await findSealed(temporal, body.refs, lookup)
        : body.entries.findLast((entry) => answers(entry, lookup));
    if (found) return found;
  }
  return undefined;
}

/** Finds the entry with the outcome of a turn, a decision or a settlement, however old it is. */
export async function lookUp(
  temporal: TemporalAccess,
  target: Target,
  lookup: Lookup,
  timeoutMs?: number,
): Promise<LogEntry | 'pending' | undefined> {
  const result = await query<LookupResult>(temporal, target, { name: QUERIES.find, input: lookup, timeoutMs });
  if (result.kind === 'missing') return findSealed(temporal, result.sealed, lookup);
  return result.kind === 'found' ? result.entry : 'pending';
}
