import type { LogEntry, SegmentRef } from './log.ts';

export const SEGMENT_VERSION = 1;

export type SegmentBody =
  | { kind: 'entries'; entries: LogEntry[] }
  | { kind: 'index'; refs: SegmentRef[] }
  /** A piece of an attachment's JSON. */
  | { kind: 'part'; text: string };

/** The input of a segment workflow, which holds it for as long as the conversation is open. */
export interface Segment {
  version: number;
  conversationId: string;
  body: SegmentBody;
  /** It was written ahead of its conversation, which may not exist yet. */
  beforeStart?: boolean;
}
