import { isAttachment, textOf } from '../../contract/content.ts';
import { withoutImitations } from '../../contract/imitations.ts';
import type { EntryOf, LogEntry, WriteCount, WriteLedger, WriteRecord } from '../../contract/log.ts';
import { say } from '../../contract/sentences.ts';
import { cut } from '../../contract/sizes.ts';

const EXCERPT = { input: 400, result: 200, field: 80 };
/** The list takes about an eighth of the context at which a summary is due, within these bounds. */
const LIST_CHARACTERS = { least: 4_000, most: 40_000 };

const shortened = (text: string, limit: number): string => (text.length > limit ? `${cut(text, limit)}…` : text);

/** Long texts are shortened first, so that an id or an amount after one is still shown. */
function inputExcerpt(input: unknown): string {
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
class Writes {
  /** A call's id is unique only within one context, so the calls that have not finished are kept apart. */
  readonly #open = new Map<string, WriteRecord>();
  readonly #requested = new Map<string, unknown>();
  readonly all: Set<WriteRecord>;

  constructor(earlier: WriteRecord[]) {
    this.all = new Set(earlier.map((write) => ({ ...write })));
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
    if (entry.type === 'write_unknown') this.#doubt(entry);
    if (entry.type === 'settlement' && entry.result.status === 'recorded') this.#settle(entry);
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

/**
 * Brings the previous summary's ledger up to date with the entries after it. It comes from the log because a summary
 * may leave anything out. Where room is short, writes in doubt are listed first and then the newest.
 */
export async function updateLedger(
  previous: WriteLedger | undefined,
  entries: AsyncIterable<LogEntry> | Iterable<LogEntry>,
  { to, compactAt }: { to: number; compactAt: number },
): Promise<WriteLedger> {
  const writes = new Writes(previous?.listed ?? []);
  for await (const entry of entries) writes.read(entry);

  const counted = (previous?.counted ?? []).map((count) => ({ ...count }));
  const isDone = (write: WriteRecord) => Number(write.status === 'done');
  let room = Math.min(Math.max(compactAt / 2, LIST_CHARACTERS.least), LIST_CHARACTERS.most);
  for (const write of [...writes.all].reverse().sort((one, other) => isDone(one) - isDone(other))) {
    room -= say.write(write).length;
    if (room >= 0) continue;
    writes.all.delete(write);
    countIn(counted, write);
  }
  return { to, listed: [...writes.all], counted };
}
