import type { LogEntry } from '../../contract/log.ts';

/** Part of what the model is told after an answer that failed `output`, in every release. */
const ASKED_AGAIN = 'Your answer does not fit the required format';

/** Whether the entry shows that the reply before it was rejected. Undefined if it shows nothing about that. */
function rejects(entry: LogEntry): boolean | undefined {
  if (entry.type === 'remark') return entry.text.slice(0, 200).includes(ASKED_AGAIN) || undefined;
  if (entry.type === 'turn_finished') return entry.result.reason === 'invalid_output';
  return entry.type === 'reply' || entry.type === 'call_requested' ? false : undefined;
}

/**
 * Marks the replies that failed the agent's `output`, which viewers are not shown. Release 1's logs tell that only by
 * what follows a reply, so a reply and what comes after it are held back until that is read, or the log ends.
 */
export async function* markRejected(entries: AsyncIterable<LogEntry>): AsyncGenerator<LogEntry> {
  let held: LogEntry[] = [];
  for await (const entry of entries) {
    const rejected = rejects(entry);
    if (rejected !== undefined) {
      yield* held.map((one) => (rejected && one.type === 'reply' ? { ...one, rejected } : one));
      held = [];
    }
    if (held.length > 0 || entry.type === 'reply') held.push(entry);
    else yield entry;
  }
  yield* held;
}
