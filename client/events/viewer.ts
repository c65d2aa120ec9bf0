import { SteadyhandError } from '../../contract/errors.ts';
import type { LogEntry } from '../../contract/log.ts';
import { resolveEntry } from '../../temporal/attachments.ts';
import { readLog } from '../../temporal/log-reader.ts';
import type { ClientAccess } from '../transport/access.ts';
import { retryWhileUnavailable } from '../transport/retry.ts';
import { CallProgress } from './calls.ts';
import { type ConversationEvent, type DurableEvent, toEvent } from './events.ts';
import { joinFeed, readState } from './feed.ts';
import { Preview } from './preview.ts';

export interface EventOptions {
  /** The cursor of the last event already seen, or `state().cursor` for "from now". Default: from the beginning. */
  after?: number;
  /** Stop at this cursor, or at the latest event if that comes first, and wait for nothing new. */
  until?: number;
  /** Aborting makes the iteration throw the signal's reason. The conversation goes on. */
  signal?: AbortSignal;
}

const FIRST_WINDOW = 32;

async function* readEvents(
  temporal: ClientAccess,
  id: string,
  range: { from: number; to: number },
  signal: AbortSignal,
) {
  let { from } = range;
  let entries: AsyncGenerator<LogEntry> | undefined;
  const next = async () => {
    const reading = entries ?? readLog(temporal, { id }, { from, to: range.to });
    // After a failure, the read starts again where it had got to.
    entries = undefined;
    const { done, value } = await reading.next();
    const entry = done ? undefined : await resolveEntry(temporal, value);
    entries = reading;
    return entry;
  };
  for (
    let entry = await retryWhileUnavailable(next, signal);
    entry;
    entry = await retryWhileUnavailable(next, signal)
  ) {
    from = entry.seq + 1;
    const event = toEvent(entry);
    if (event) yield event;
  }
}

/** Where a workflow reset's branch parts from the one that a viewer has read: at the first entry that is newer. */
async function lastSharedPosition(
  temporal: ClientAccess,
  id: string,
  seen: { cursor: number; at: string },
): Promise<number> {
  let position = 0;
  for await (const { seq, at } of readLog(temporal, { id }, { from: 0, to: seen.cursor })) {
    if (at > Date.parse(seen.at)) break;
    position = seq + 1;
  }
  return position;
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
  const [preview, progress] = [new Preview(), new CallProgress()];
  if (until !== undefined) {
    for await (const event of readEvents(temporal, id, { from: cursor, to: until }, signal))
      yield* show(event, preview, progress);
    return;
  }
  const { feed, leave } = joinFeed(temporal, id, signal);
  try {
    while (feed.branch === 0) await feed.waitForChange(feed.version, signal);
    let { branch } = feed;
    const seen = { at: '' };
    // Either the feed is a moment behind, or the cursor is from a branch that a workflow reset abandoned.
    if (cursor > feed.end) cursor = Math.min(cursor, (await readState(temporal, id, signal)).cursor);
    for (;;) {
      if (branch !== feed.branch) {
        branch = feed.branch;
        cursor = await retryWhileUnavailable(() => lastSharedPosition(temporal, id, { ...seen, cursor }), signal);
      }
      const { version, start, end, ended, draft, calls } = feed;
      const events =
        cursor < start
          ? readEvents(temporal, id, { from: cursor, to: end }, signal)
          : feed.recent.filter((event) => event.cursor > cursor);
      for await (const event of events) {
        signal.throwIfAborted();
        seen.at = event.at;
        yield* show(event, preview, progress);
      }
      cursor = Math.max(cursor, end);
      if (cursor === end) yield* preview.moveTo(draft);
      if (cursor === end) yield* progress.moveTo(calls);
      if (ended) return;
      await feed.waitForChange(version, signal);
    }
  } finally {
    leave();
  }
}

const opens = (entry: LogEntry, turnId: string): boolean =>
  (entry.type === 'message_accepted' && entry.turnId === turnId) ||
  (entry.type === 'call_finished' && entry.reportTurnId === turnId);

/** The position before a turn's first event. It looks back from `end`, so a recent turn costs the same at any length. */
export async function startOfTurn(temporal: ClientAccess, id: string, turnId: string, end: number): Promise<number> {
  for (let to = end, size = FIRST_WINDOW; to > 0; to -= size, size *= 4) {
    let found: number | undefined;
    for await (const entry of readLog(temporal, { id }, { from: Math.max(0, to - size), to })) {
      if (opens(entry, turnId)) found = entry.seq;
    }
    if (found !== undefined) return found;
  }
  return 0;
}
