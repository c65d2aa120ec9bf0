// A cursor is an index into the log, plus a multiple of 2^32 that names the log's branch. A workflow reset rewrites the
// end of the log and begins another branch. Until then the branch is 0, as it is in every cursor of release 1.
import type { ConversationState } from '../../contract/conversations.ts';
import { tag } from '../../contract/tags.ts';

const INDEXES = 2 ** 32;
const BRANCHES = 2 ** 20;

/** As the workflow gives it: `cursor` is a bare index, and `resetRunId` is the run that the latest reset began. */
export type QueriedState = ConversationState & { resetRunId?: string };

export function toCursor({ resetRunId, index }: { resetRunId?: string; index: number }): number {
  const branch = resetRunId === undefined ? 0 : 1 + (Number.parseInt(tag(resetRunId), 16) % BRANCHES);
  return branch * INDEXES + index;
}

export const indexOf = (cursor: number): number => cursor % INDEXES;

/** The cursor before the first event of the same branch. */
export const originOf = (cursor: number): number => cursor - indexOf(cursor);
