// What a fork must know of the things that were done in its source.
import { sayInFork } from '../../contract/fork-sentences.ts';
import type { EntryOf, ForkedWrite, LogEntry, WriteCount } from '../../contract/log.ts';
import { say } from '../../contract/sentences.ts';
import { inputExcerpt, Writes, withinRoom } from '../../contract/write-ledger.ts';
import type { SourceBlocker } from '../../contract/writes.ts';
import { turnBegunBy } from './fork-point.ts';

/** The log of a sub-agent, at any depth, below the source's call `callId`. */
export interface SubAgentLog {
  callId: string;
  entries: LogEntry[];
}

export interface Source {
  id: string;
  /** The whole log. An entry's index is its `seq`. */
  entries: LogEntry[];
  subAgents: SubAgentLog[];
}

const CHARACTERS = { told: 40_000, kept: 80_000 };
const MAX_LEFT_CALLS = 50;
const NEVER = Number.POSITIVE_INFINITY;

const forkedEntry = (entries: LogEntry[]) => entries.find((entry) => entry.type === 'forked');

/** For each call that has ended, the position at which its model was told the outcome. */
function outcomePositions(entries: LogEntry[]): Map<string, number> {
  const [positions, reports] = [new Map<string, number>(), new Map<string | undefined, string>()];
  for (const entry of entries) {
    if (entry.type === 'call_requested') positions.delete(entry.callId);
    if (entry.type === 'call_finished' && entry.reportTurnId) reports.set(entry.reportTurnId, entry.callId);
    else if (entry.type === 'call_finished') positions.set(entry.callId, entry.seq);
    const reported = reports.get(turnBegunBy(entry));
    if (reported !== undefined) positions.set(reported, entry.seq);
  }
  return positions;
}

function writesIn(entries: LogEntry[]) {
  const writes = new Writes();
  for (const entry of entries) if (entry.type !== 'forked') writes.read(entry);
  return [...writes.all];
}

/** Every write of the source, of its sub-agents and of the conversations that it was forked from. */
function allWrites({ entries, subAgents }: Source): ForkedWrite[] {
  const positions = outcomePositions(entries);
  const own = writesIn(entries);
  // The source takes over a sub-agent's unknown write, so it is among its own.
  const isOwn = ({ tool, callId }: { tool: string; callId: string }) =>
    own.some((one) => one.writeId && one.tool === tool && one.callId === callId);
  const below = subAgents.flatMap(({ callId, entries: log }) =>
    writesIn(log).flatMap((write) => (isOwn(write) ? [] : [{ ...write, knownAt: positions.get(callId) ?? NEVER }])),
  );
  return [
    ...(forkedEntry(entries)?.writes ?? []),
    ...own.map((write) => ({ ...write, knownAt: positions.get(write.callId) ?? NEVER })),
    ...below,
  ];
}

/** The first attempts of the writes that have not ended, or that ended as unknown if `orUnknown`. */
function unfinishedWrites(entries: LogEntry[], orUnknown = false): EntryOf<'attempt_started'>[] {
  const open = new Map<string, EntryOf<'attempt_started'>>();
  for (const entry of entries) {
    if (entry.type === 'attempt_started' && entry.effect !== 'read') open.set(entry.callId, entry);
    if (entry.type === 'call_finished' && !(orUnknown && entry.outcome === 'unknown')) open.delete(entry.callId);
  }
  return [...open.values()];
}

const isRecorded = (entry: LogEntry): entry is EntryOf<'settlement'> =>
  entry.type === 'settlement' && entry.result.status === 'recorded';

/** A write that is under way can still become unknown, so it blocks too. */
export function blockersOf({ id: sourceId, entries, subAgents }: Source): SourceBlocker[] {
  const place = { sourceId, from: entries.length };
  const settled = new Set(entries.filter(isRecorded).map(({ settlement }) => settlement.writeId));
  const unknown = entries.flatMap((entry) => {
    if (entry.type !== 'write_unknown' || settled.has(entry.write.id)) return [];
    const { id: writeId, tool, key, callId } = entry.write;
    return [{ ...place, tool, key, callId, writeId }];
  });
  const underWay = unfinishedWrites(entries).flatMap((attempt) => {
    const { callId } = attempt;
    const below = subAgents
      .filter((one) => one.callId === callId)
      .flatMap((one) => unfinishedWrites(one.entries, true));
    return [attempt, ...below].map(({ tool, key }) => ({ ...place, tool, key, callId }));
  });
  return [...(forkedEntry(entries)?.blockers ?? []), ...unknown, ...underWay];
}

/** Settlements of writes that the fork's model has seen as unknown, and which it has not been told of. */
function lateSettlements(entries: LogEntry[], point: number): string[] {
  const seen = new Map(
    entries.slice(0, point).flatMap((entry) => (entry.type === 'write_unknown' ? [[entry.write.id, entry.write]] : [])),
  );
  const told = new Set(entries.slice(0, point).flatMap((entry) => (entry.type === 'remark' ? [entry.text] : [])));
  return entries.filter(isRecorded).flatMap(({ settlement: { writeId = '', outcome, note } }) => {
    const write = seen.get(writeId);
    const text = write && say.settled(write.tool, write.callId, outcome === 'applied', note);
    return text && !told.has(text) ? [text] : [];
  });
}

/** The calls that the fork's model has seen open, and those that still wait in the source. */
function callsLeftBehind(entries: LogEntry[], seenOpen: EntryOf<'call_requested'>[], listed: Set<string>): string[] {
  const open = new Map<string, EntryOf<'call_requested'>>();
  for (const entry of entries) {
    if (entry.type === 'call_requested') open.set(entry.callId, entry);
    if (entry.type === 'call_finished') open.delete(entry.callId);
  }
  const calls = new Map([...seenOpen, ...open.values()].map((call) => [call.callId, call]));
  const lines = [...calls.values()]
    .filter(({ callId }) => !listed.has(callId))
    .map(({ tool, callId, input }) => sayInFork.leftCall(tool, callId, inputExcerpt(input), open.has(callId)));
  const more = lines.length - MAX_LEFT_CALLS;
  return more > 0 ? [...lines.slice(more), sayInFork.moreCalls(more)] : lines;
}

/** The follow-ups that the fork's model has set and has not been given, unless they were cancelled. */
function followUpsLeftBehind(entries: LogEntry[], point: number): string[] {
  const due = new Map<string, string>();
  for (const entry of entries.slice(0, point)) {
    if (entry.type === 'scheduled' && entry.news.from === 'follow_up') due.set(entry.turnId, entry.news.at);
    if (entry.type === 'unscheduled' || turnBegunBy(entry) !== undefined)
      due.delete((entry as { turnId: string }).turnId);
  }
  return [...due.values()].map(sayInFork.leftFollowUp);
}

/** What a fork has of its source: the words that were copied, and the calls among them that have no outcome. */
interface Copied {
  words: LogEntry[];
  open: EntryOf<'call_requested'>[];
}

export interface Aftermath {
  /** What the fork's model is told, if there is anything. */
  remarks: string[];
  writes: ForkedWrite[];
  counted: WriteCount[];
}

export function aftermathOf(source: Source, point: number, { words, open }: Copied): Aftermath {
  const { entries } = source;
  const all = allWrites(source);
  const earlier = forkedEntry(entries);
  const isNews = ({ knownAt, status }: ForkedWrite) => knownAt >= point || status === 'unknown' || status === 'started';
  const news = all.filter(isNews);
  const told = withinRoom(news, earlier && earlier.seq >= point ? earlier.counted : [], CHARACTERS.told);
  const writes = [...told.counted.map(say.olderWrites), ...told.listed.map(say.write)];
  const left = [
    ...callsLeftBehind(entries, open, new Set(news.map(({ callId }) => callId))),
    ...followUpsLeftBehind(entries, point),
  ];
  const withStaff =
    words.findLast(({ type }) => type === 'handed_off' || type === 'handed_back')?.type === 'handed_off';
  // The two conversations would otherwise share its files.
  const hadContainer = words.some((entry) => entry.type === 'reply' && entry.container);
  const parts = [
    ...(writes.length > 0 ? [sayInFork.writes(writes)] : []),
    ...(left.length > 0 ? [sayInFork.leftBehind(left)] : []),
    ...(withStaff ? [sayInFork.withoutStaff] : []),
  ];
  const kept = withinRoom(all, earlier?.counted ?? [], CHARACTERS.kept);
  return {
    remarks: [
      ...(hadContainer ? [say.containerExpired] : []),
      ...lateSettlements(entries, point),
      ...(parts.length > 0 ? [sayInFork.notice(parts)] : []),
    ],
    writes: kept.listed,
    counted: kept.counted,
  };
}
