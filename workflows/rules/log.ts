import type { Cursor } from '../../contract/activities.ts';
import { isAttachment } from '../../contract/content.ts';
import {
  answers,
  type Entry,
  type LogEntry,
  type LogPage,
  type LogRequest,
  type Lookup,
  type LookupResult,
  modelReads,
} from '../../contract/log.ts';
import { jsonBytes, SIZES } from '../../contract/sizes.ts';
import type { Moment, State } from './state.ts';

export function record(moment: Moment, entry: Entry): void {
  const { state } = moment;
  state.log.tail.push({ ...entry, seq: state.log.length++, at: moment.now });
  if ('content' in entry && entry.content && isAttachment(entry.content)) state.hasSegments = true;
}

export const tailStart = ({ log }: State): number => log.length - log.tail.length;

/** The entries from `from` on that fit in `bytes`, and at least `least` of them. */
function take(state: State, { from, onlyWhatModelReads }: LogRequest, bytes: number, least: number) {
  const entries: LogEntry[] = [];
  let room = bytes;
  for (const entry of state.log.tail.slice(Math.max(0, from - tailStart(state)))) {
    if (onlyWhatModelReads && !modelReads(entry)) continue;
    room -= jsonBytes(entry);
    if (room < 0 && entries.length >= least) return { entries, next: entry.seq };
    entries.push(entry);
  }
  return { entries, next: state.log.length };
}

export function page(state: State, request: LogRequest): LogPage {
  const sealed = state.log.sealed.filter((ref) => ref.to > request.from);
  return { sealed, ...take(state, request, SIZES.segmentBytes, 1), end: state.log.length };
}

export function cursor(state: State): Cursor {
  const { from, base, cached } = state.context;
  const range = { from, to: state.log.length, base };
  const newFrom = base?.seq ?? from;
  if (newFrom < tailStart(state)) return range;
  const { entries, next } = take(state, { from: newFrom, onlyWhatModelReads: true }, SIZES.inlineCursorBytes, 0);
  if (next !== range.to) return range;
  if (!cached) return { ...range, fresh: entries };
  const isCached = (entry: LogEntry) => cached.some(({ seq }) => seq === entry.seq);
  return { ...range, cached, fresh: entries.map((entry) => (isCached(entry) ? { ...entry, content: '' } : entry)) };
}

function isPending(state: State, lookup: Lookup): boolean {
  const { turn, queue, scheduled = [], calls } = state;
  if ('turnId' in lookup) {
    const isIt = ({ id }: { id: string }) => id === lookup.turnId;
    return [turn ?? [], queue, scheduled].flat().some(isIt) || !!turn?.joined?.includes(lookup.turnId);
  }
  if ('requestId' in lookup) {
    const unchecked = calls.flatMap(({ plan, completions = [] }) => (plan.waitsFor ? completions : []));
    return unchecked.some(({ head }) => head.requestId === lookup.requestId);
  }
  return 'decisionId' in lookup && state.decisions.some(({ decisionId }) => decisionId === lookup.decisionId);
}

export function find(state: State, lookup: Lookup): LookupResult {
  if (isPending(state, lookup)) return { kind: 'pending' };
  const entry = state.log.tail.findLast((one) => answers(one, lookup));
  return entry ? { kind: 'found', entry } : { kind: 'missing', sealed: state.log.sealed };
}
