import { SteadyhandError } from '../../contract/errors.ts';
import type { Entry, LogEntry } from '../../contract/log.ts';
import { resolveEntry } from '../../temporal/attachments.ts';
import { readEntries } from '../reading.ts';
import type { ClientAccess } from '../transport/access.ts';
import { retryWhileUnavailable } from '../transport/retry.ts';
import { CallProgress } from './calls.ts';
import { indexOf, originOf } from './cursors.ts';
import { type ConversationEvent, type DurableEvent, type ModelRetryEvent, toEvent } from './events.ts';
import { joinFeed, readState } from './feed.ts';
import { Preview } from './preview.ts';
import { markRejected } from './rejected-answers.ts';

export interface EventOptions {
  /** The cursor of the last event already seen, or `state().cursor` for "from now". Default: from the beginning. */
  after?: number;
  /** Stop at this cursor, or at the latest event if that comes first, and wait for nothing new. */
  until?: number;
  /** Aborting makes the iteration throw the signal's reason. The conversation goes on. */
  signal?: AbortSignal;
}

const FIRST_WINDOW = 32;

/** The events between two cursors of one branch. */
async function* readEvents(
  temporal: ClientAccess,
  id: string,
  range: { from: number; to: number },
  signal: AbortSignal,
) {
  const origin = originOf(range.from);
  let from = indexOf(range.from);
  let entries: AsyncGenerator<LogEntry> | undefined;
  const next = async () => {
    // Whether a reply is shown can depend on entries past the range's end.
    const reading = entries ?? markRejected(readEntries(temporal, id, { from }));
    // After a failure, the read starts again where it had got to.
    entries = undefined;
    const { done, value } = await reading.next();
    const entry = done ? undefined : await resolveEntry(temporal, value);
    entries = reading;
    return entry;
  };
  while (origin + from < range.to) {
    const entry = await retryWhileUnavailable(next, signal);
    if (!entry) return;
    from = entry.seq + 1;
    const event = toEvent(entry, origin);
    if (event) yield event;
  }
}

/** Moves a cursor to the beginning of the current branch if it is from another, and tells the viewer so. */
function* joinBranch(cursor: number, origin: number): Generator<ConversationEvent, number> {
  if (originOf(cursor) === origin) return cursor;
  if (cursor > 0) yield { type: 'start_over', cursor: origin, at: new Date().toISOString() };
  return origin;
}

function* show(event: DurableEvent, preview: Preview, progress: CallProgress): Generator<ConversationEvent> {
  yield* progress.before(event);
  if (event.type === 'reply') yield* preview.finish(event);
  if (event.type === 'turn_finished') yield* preview.moveTo(undefined);
  yield event;
}

/** One viewer's events, at that viewer's pace, until the conversation's workflow ends. */
export async function* view(
  temporal: ClientAccess,
  id: string,
  options: EventOptions,
): AsyncGenerator<ConversationEvent> {
  let { after: cursor = 0 } = options;
  const { until } = options;
  if (![cursor, until ?? 0].every((given) => Number.isSafeInteger(given) && given >= 0)) {
    throw new SteadyhandError(
      'invalid_argument',
      "after and until must be numbers: an event's cursor, or state().cursor.",
    );
  }
  const signal = options.signal ? AbortSignal.any([options.signal, temporal.closed]) : temporal.closed;
  signal.throwIfAborted();
  let [preview, progress] = [new Preview(), new CallProgress()];
  if (until !== undefined) {
    const latest = (await readState(temporal, id, signal)).cursor;
    const from = yield* joinBranch(cursor, originOf(latest));
    const to = until === 0 || originOf(until) === originOf(latest) ? until : latest;
    for await (const event of readEvents(temporal, id, { from, to }, signal)) yield* show(event, preview, progress);
    return;
  }
  const { feed, leave } = joinFeed(temporal, id, signal);
  try {
    while (feed.origin === undefined) await feed.waitForChange(feed.version, signal);
    if (cursor > 0 && (cursor > feed.end || originOf(cursor) !== feed.origin)) {
      // The feed may be a moment behind the cursor, which another client gave out.
      const latest = (await readState(temporal, id, signal)).cursor;
      if (originOf(cursor) === originOf(latest)) cursor = Math.min(cursor, latest);
    }
    let shownRetry: ModelRetryEvent | undefined;
    for (;;) {
      while (originOf(cursor) !== feed.origin) {
        yield* preview.moveTo(undefined);
        [preview, progress] = [new Preview(), new CallProgress()];
        cursor = yield* joinBranch(cursor, feed.origin);
      }
      const { version, start, end, ended, draft, calls, modelRetry } = feed;
      const events =
        cursor < start
          ? readEvents(temporal, id, { from: cursor, to: end }, signal)
          : feed.recent.filter((event) => event.cursor > cursor);
      for await (const event of events) {
        signal.throwIfAborted();
        yield* show(event, preview, progress);
      }
      cursor = Math.max(cursor, end);
      if (cursor === end) yield* preview.moveTo(draft);
      if (cursor === end) yield* progress.moveTo(calls);
      if (cursor === end && modelRetry && modelRetry !== shownRetry) {
        shownRetry = modelRetry;
        yield modelRetry;
      }
      if (ended) return;
      await feed.waitForChange(version, signal);
    }
  } finally {
    leave();
  }
}

const OPENERS: Entry['type'][] = [
  'message_accepted',
  'told',
  'scheduled',
  'handed_off',
  'staff_message',
  'handed_back',
];

const opens = (entry: LogEntry, turnId: string): boolean =>
  (OPENERS.includes(entry.type) && 'turnId' in entry && entry.turnId === turnId) ||
  (entry.type === 'call_finished' && entry.reportTurnId === turnId);

/** The index before a turn's first event. It looks back from `end`, so a recent turn costs the same at any length. */
export async function startOfTurn(temporal: ClientAccess, id: string, turnId: string, end: number): Promise<number> {
  for (let to = end, size = FIRST_WINDOW; to > 0; to -= size, size *= 4) {
    let found: number | undefined;
    for await (const entry of readEntries(temporal, id, { from: Math.max(0, to - size), to })) {
      if (opens(entry, turnId)) found = entry.seq;
    }
    if (found !== undefined) return found;
  }
  return 0;
}
