import { isAttachment, textOf } from './content.ts';
import { withoutImitations } from './imitations.ts';
import type { EntryOf, LogEntry, WriteCount, WriteLedger, WriteRecord } from './log.ts';
import { say } from './sentences.ts';
import { cut } from './sizes.ts';

const EXCERPT = { input: 400, result: 200, field: 80 };
/** The list takes about an eighth of the context at which a summary is due, within these bounds. */
const LIST_CHARACTERS = { least: 4_000, most: 40_000 };

const shortened = (text: string, limit: number): string => (text.length > limit ? `${cut(text, limit)}…` : text);

/** Long texts are shortened first, so that an id or an amount after one is still shown. */
export function inputExcerpt(input: unknown): string {
  const whole = JSON.stringify(input ?? null);
  const brief = (_name: string, value: unknown) =>
    typeof value === 'string' ? shortened(value, EXCERPT.field) : value;
  const long = Object.keys(input ?? {}).length > 1 && whole.length > EXCERPT.input;
  return withoutImitations(shortened(long ? JSON.stringify(input, brief) : whole, EXCERPT.input));
}

function statusAfter({ outcome, attempts }: EntryOf<'call_finished'>, write: WriteRecord) {
  if (outcome === 'ok') return 'done';
  if (outcome === 'unknown') return 'unknown';
  return write.subAgent && outcome === 'error' && attempts > 0 ? 'partial' : undefined;
}

/** Follows the log, and holds each write that took effect or may have. */
export class Writes {
  /** A call's id is unique only within one context, so the calls that have not finished are kept apart. */
  readonly #open = new Map<string, WriteRecord>();
  readonly #requested = new Map<string, unknown>();
  all: Set<WriteRecord>;
  /** The writes for which an earlier list had no room. */
  counted: WriteCount[];

  constructor(earlier?: Omit<WriteLedger, 'to'>) {
    this.all = new Set(earlier?.listed.map((write) => ({ ...write })));
    this.counted = earlier?.counted ?? [];
    for (const write of this.all) if (write.status === 'started') this.#open.set(write.callId, write);
  }

  read(entry: LogEntry): void {
    if (entry.type === 'attempt_started' && entry.effect !== 'read') this.#start(entry);
    if (entry.type === 'call_requested') this.#requested.set(entry.callId, entry.input);
    // After a reset, the backend may know of an attempt that the log has forgotten.
    if (entry.type === 'reconciled' && entry.finding === 'applied' && !this.#open.has(entry.callId)) {
      this.#start({ ...entry, input: this.#requested.get(entry.callId) });
    }
    if (entry.type === 'call_finished') this.#finish(entry);
    if (entry.type === 'forked') this.#inherit(entry);
    if (entry.type === 'write_unknown') this.#doubt(entry);
    if (entry.type === 'settlement' && entry.result.status === 'recorded') this.#settle(entry);
  }

  /** The entry has every write of the source, those in a summary that was copied too. */
  #inherit({ writes, counted }: EntryOf<'forked'>): void {
    this.#open.clear();
    this.all = new Set(writes.map(({ knownAt: _at, ...write }) => write));
    this.counted = counted;
  }

  #start({
    tool,
    callId,
    input,
    subAgent,
  }: Pick<EntryOf<'attempt_started'>, 'tool' | 'callId' | 'input' | 'subAgent'>): void {
    const write = this.#open.get(callId) ?? { tool, callId, input: '', status: 'started' };
    write.input = inputExcerpt(input);
    if (subAgent !== undefined) write.subAgent = true;
    this.#open.set(callId, write);
    this.all.add(write);
  }

  #finish(entry: EntryOf<'call_finished'>): void {
    this.#requested.delete(entry.callId);
    const write = this.#open.get(entry.callId);
    if (!write) return;
    this.#open.delete(entry.callId);
    const status = statusAfter(entry, write);
    if (status) write.status = status;
    else this.all.delete(write);
    if (status === 'done' && !isAttachment(entry.content)) {
      write.result = withoutImitations(shortened(textOf(entry.content), EXCERPT.result));
    }
  }

  /** The write may also be a sub-agent's, or one that a reset forgot. No attempt of those is in this log. */
  #doubt({ write: { id, tool, callId, input } }: EntryOf<'write_unknown'>): void {
    const own = this.#open.get(callId);
    const write = own?.tool === tool ? own : { tool, callId, input: inputExcerpt(input) };
    this.all.add(Object.assign(write, { status: 'unknown', writeId: id } as const));
  }

  #settle({ settlement: { writeId, outcome } }: EntryOf<'settlement'>): void {
    const write = [...this.all].find((one) => one.writeId === writeId);
    if (write && outcome === 'applied') write.status = 'done';
    else if (write) this.all.delete(write);
  }
}

function countIn(counts: WriteCount[], { tool, status }: WriteRecord): void {
  const count = counts.find((one) => one.tool === tool) ?? { tool, done: 0, inDoubt: 0 };
  if (!counts.includes(count)) counts.push(count);
  count[status === 'done' ? 'done' : 'inDoubt']++;
}

/** Where room is short, writes in doubt are listed first and then the newest. The rest are added to the counts. */
export function withinRoom<Write extends WriteRecord>(writes: Write[], earlier: WriteCount[], characters: number) {
  const [listed, counted] = [new Set(writes), earlier.map((count) => ({ ...count }))];
  const isDone = (write: WriteRecord) => Number(write.status === 'done');
  let room = characters;
  for (const write of writes.toReversed().sort((one, other) => isDone(one) - isDone(other))) {
    room -= say.write(write).length;
    if (room >= 0) continue;
    listed.delete(write);
    countIn(counted, write);
  }
  return { listed: [...listed], counted };
}

/**
 * Brings the previous summary's ledger up to date with the entries after it. It comes from the log because a summary
 * may leave anything out.
 */
export async function updateLedger(
  previous: WriteLedger | undefined,
  entries: AsyncIterable<LogEntry> | Iterable<LogEntry>,
  { to, compactAt }: { to: number; compactAt: number },
): Promise<WriteLedger> {
  const writes = new Writes(previous);
  for await (const entry of entries) writes.read(entry);
  const room = Math.min(Math.max(compactAt / 2, LIST_CHARACTERS.least), LIST_CHARACTERS.most);
  return { to, ...withinRoom([...writes.all], writes.counted, room) };
}
