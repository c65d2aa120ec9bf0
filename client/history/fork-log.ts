// A fork's first entries, from its source's log. Each is wrapped as `copied`, so only readers of words see it.
import { asSaid, type Beginning } from '../../contract/beginning.ts';
import { sayInFork } from '../../contract/fork-sentences.ts';
import { type Entry, type EntryOf, type LogEntry, modelReads } from '../../contract/log.ts';
import { say } from '../../contract/sentences.ts';
import { NO_USAGE } from '../../contract/usage.ts';
import { queuedAs, turnBegunBy } from './fork-point.ts';
import { aftermathOf, blockersOf, type Source } from './fork-writes.ts';
import { asImport, checksDue, firstRead } from './import.ts';

/** Beside what the model reads, a fork keeps what a viewer needs to show it. */
const isWords = (entry: LogEntry): boolean =>
  modelReads(entry) ||
  entry.type === 'call_requested' ||
  entry.type === 'turn_finished' ||
  (entry.type === 'call_waiting' && entry.call.kind === 'question');

/** Each verdict of a guard, by the message that it is about. */
function verdictsIn(said: LogEntry[]): Map<LogEntry | undefined, EntryOf<'message_guarded'>> {
  const [messages, verdicts] = [
    new Map<string, LogEntry>(),
    new Map<LogEntry | undefined, EntryOf<'message_guarded'>>(),
  ];
  for (const entry of said) {
    if (entry.type === 'message_accepted') messages.set(entry.turnId, entry);
    if (entry.type === 'message_guarded') verdicts.set(messages.get(entry.turnId), entry);
  }
  return verdicts;
}

/** What the model had been given at the point. What a guard took out is not copied, even if its verdict came later. */
function wordsBefore(said: LogEntry[], point: number): LogEntry[] {
  const queued = new Map<string | undefined, LogEntry>();
  for (const entry of said.slice(0, point)) {
    const id = queuedAs(entry);
    if (id === undefined) queued.delete(turnBegunBy(entry));
    else queued.set(id, entry);
  }
  const [unread, verdicts] = [new Set(queued.values()), verdictsIn(said)];
  const words = said.slice(0, point).filter((entry) => isWords(entry) && !unread.has(entry));
  const late = words.flatMap((entry) => verdicts.get(entry) ?? []).filter(({ seq }) => seq >= point);
  return [...words, ...late].map((entry) => {
    const verdict = verdicts.get(entry);
    return verdict && entry.type === 'message_accepted'
      ? { ...entry, content: verdict.content ?? say.removedByGuard }
      : entry;
  });
}

/** Guards see every message before the model is asked, so only those that no reply follows may be unseen. */
function mayBeUnguarded(said: LogEntry[]): (entry: LogEntry) => boolean {
  const lastReply = said.findLastIndex(({ type }) => type === 'reply');
  const turns = new Set(said.slice(lastReply + 1).map(turnBegunBy));
  for (const entry of said.slice(lastReply + 1)) if (entry.type === 'message_guarded') turns.delete(entry.turnId);
  return (entry) =>
    entry.type === 'imported_message'
      ? entry.unguarded === true && (lastReply < 0 || entry.leftOut === true)
      : entry.type === 'message_accepted' && turns.has(entry.turnId);
}

/** The entry with its positions in the fork's log, and without what it has bought or holds. */
function moved(entry: LogEntry, position: (seq: number) => number): LogEntry {
  switch (entry.type) {
    case 'reply':
      return { ...entry, container: undefined };
    case 'turn_finished':
      return { ...entry, result: { ...entry.result, usage: NO_USAGE, unknownWrites: [] } };
    case 'compacted': {
      const { keepFrom, writes } = entry;
      return { ...entry, keepFrom: position(keepFrom), writes: writes && { ...writes, to: position(writes.to) } };
    }
    case 'amended': {
      const { amendment: old } = entry;
      const since = old.change === 'imitations' && { since: position(old.since) };
      return { ...entry, amendment: { ...old, from: position(old.from), to: position(old.to), ...since } };
    }
    default:
      return entry;
  }
}

function copyOf({ seq: _seq, at: _at, ...entry }: LogEntry, unguarded = false): Entry {
  if (!('content' in entry) || entry.content === undefined) return { type: 'copied', entry: entry as Entry<''> };
  const hollow = { ...entry, content: '' } as Entry<''>;
  return { type: 'copied', entry: hollow, content: entry.content, ...(unguarded && { unguarded }) };
}

function openIn(words: LogEntry[]) {
  const [calls, turns] = [new Map<string, EntryOf<'call_requested'>>(), new Set<string>()];
  for (const entry of words) {
    if (entry.type === 'call_requested') calls.set(entry.callId, entry);
    if (entry.type === 'call_finished') calls.delete(entry.callId);
    if (entry.type === 'turn_started') turns.add(entry.turnId);
    if (entry.type === 'turn_finished') turns.delete(entry.turnId);
  }
  return { calls: [...calls.values()], turns: [...turns] };
}

/** Every call needs a result, and every turn an end. `started` are the calls that may have changed something. */
function endings({ calls, turns }: ReturnType<typeof openIn>, started: Set<string>): Entry[] {
  const results = calls.map(({ turnId, callId, tool }): Entry => {
    const outcome = started.has(callId) ? 'unknown' : 'not_run';
    return { type: 'call_finished', turnId, callId, tool, outcome, attempts: 0, content: sayInFork.openCall(tool) };
  });
  const ending = { status: 'interrupted', reason: 'interrupted', text: '', usage: NO_USAGE } as const;
  return [
    ...results,
    ...turns.map(
      (turnId): Entry => ({ type: 'turn_finished', turnId, result: { turnId, ...ending, unknownWrites: [] } }),
    ),
  ];
}

/** The context begins at the latest summary's first kept message, or earlier if one of those had been queued. */
function contextFrom(said: LogEntry[]): number {
  const { keepFrom = firstRead(said) } = said.findLast((entry) => entry.type === 'compacted') ?? {};
  const later = new Set(said.slice(keepFrom).flatMap((entry) => turnBegunBy(entry) ?? []));
  const queued = said.findIndex((entry) => later.has(queuedAs(entry) ?? ''));
  return queued < 0 ? keepFrom : Math.min(keepFrom, queued);
}

/** Gives for a position in the source that of the first entry which was copied from there on. */
function positionsOf(words: LogEntry[], point: number): (seq: number) => number {
  const positions = new Int32Array(point + 1);
  for (let [seq, next] = [0, 0]; seq <= point; seq++) {
    positions[seq] = next;
    if (words[next]?.seq === seq) next++;
  }
  return (seq) => positions[Math.min(seq, point)] ?? 0;
}

export interface ForkLog extends Omit<Beginning, 'sealed' | 'length' | 'untrusted'> {
  entries: LogEntry[];
}

export function forkLog(
  source: Source,
  { point, before, now }: { point: number; before?: string; now: number },
): ForkLog {
  const said = source.entries.map(asSaid);
  const words = wordsBefore(said, point);
  const [position, open, isUnguarded] = [positionsOf(words, point), openIn(words), mayBeUnguarded(said)];
  const { remarks, writes, counted } = aftermathOf(source, point, { words, open: open.calls });

  // An import comes first in every log, so its entries keep their positions.
  const imported = words.filter((entry) => entry.type === 'imported_message');
  const entries: LogEntry[] = asImport(
    imported.map((entry) => ({ ...entry, unguarded: isUnguarded(entry) || undefined })),
    imported[0]?.at ?? now,
  );
  const append = (entry: Entry, at = now) => entries.push({ ...entry, seq: entries.length, at });
  for (const entry of words.slice(entries.length)) append(copyOf(moved(entry, position), isUnguarded(entry)), entry.at);
  for (const entry of endings(open, new Set(writes.map(({ callId }) => callId)))) {
    append(copyOf({ ...entry, seq: 0, at: now }));
  }
  for (const text of remarks) append({ type: 'remark', text });
  const [notice, blockers] = [entries.length - 1, blockersOf(source)];
  append({
    type: 'forked',
    sourceId: source.id,
    before,
    writes: writes.map((write) => ({ ...write, knownAt: write.knownAt < point ? position(write.knownAt) : notice })),
    counted,
    blockers,
  });
  return {
    entries,
    sourceId: source.id,
    blockers,
    contextFrom: contextFrom(entries.map(asSaid)),
    hasSetup: words.some(({ type }) => type === 'setup'),
    ...checksDue(entries),
  };
}
