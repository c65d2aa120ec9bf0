// A conversation that is imported or forked begins with a log that its client has already sealed.
import type { EntryOf, LogEntry, SegmentRef } from './log.ts';
import type { SourceBlocker } from './writes.ts';

/** What a conversation keeps of its beginning. */
export interface Inherited {
  /** The entries before this position were imported or copied. */
  length: number;
  /** The conversation that it is a fork of. */
  sourceId?: string;
  /** The tools whose results were imported, until a worker has said which of them are untrusted. */
  tools?: string[];
  /** It holds text that no guard has seen. */
  unguarded?: boolean;
  blockers?: SourceBlocker[];
}

export interface Beginning extends Inherited {
  sealed: SegmentRef[];
  /** The first entry that the model's context is built from. */
  contextFrom: number;
  /** It has its source's prompt and tools, to which the thinking that was copied is bound. */
  hasSetup?: boolean;
  untrusted?: string[];
}

/** The blockers that still stand, and what the model is to be told of the others. */
export interface SourceNews {
  blockers: SourceBlocker[];
  remarks: string[];
}

/** `sealed` takes the place of the log's segments. */
export type GuardedHistory = { sealed: SegmentRef[] } & Pick<EntryOf<'history_guarded'>, 'messages' | 'rules'>;

/** A fork's entry as its source had it, in the fork's position. For readers of words: nothing in it was done here. */
export function asSaid<C>(entry: LogEntry<C>): LogEntry<C> {
  if (entry.type !== 'copied') return entry;
  const { entry: original, content, seq, at } = entry;
  return { ...original, ...(content !== undefined && { content }), seq, at } as LogEntry<C>;
}
