import { defineQuery, defineSignal, setHandler } from '@temporalio/workflow';
import { QUERIES, SIGNALS } from '../contract/names.ts';
import type { Segment } from '../contract/segments.ts';
import { localActivity } from './conversation/steps.ts';
import { until } from './sdk/until.ts';

// The wait grows with the segment's age, so its history stays small for decades.
const SHORTEST_WAIT_MS = 10_000;
const LONGEST_WAIT_MS = 12 * 60 * 60_000;
/** Storing a long history takes a while, and its conversation starts only after that. */
const WAIT_FOR_START_MS = 6 * 60 * 60_000;

/**
 * Holds part of a conversation, and ends after it however it ends, so that retention removes it no earlier.
 * @opaque
 */
export async function steadyhandSegment(segment: Segment): Promise<void> {
  const { conversationId } = segment;
  const startedAt = Date.now();
  const isNeeded = () => {
    const mayYetStart = segment.beforeStart && Date.now() - startedAt < WAIT_FOR_START_MS;
    const name = mayYetStart ? 'steadyhand.isOpenOrToCome' : 'steadyhand.isOpen';
    return localActivity(name, conversationId, 'Is the conversation open?');
  };
  let toldOfClose = false;
  setHandler(defineQuery<Segment>(QUERIES.segment), () => segment);
  setHandler(defineSignal<[unknown]>(SIGNALS.close), (closed) => {
    toldOfClose ||= closed === conversationId;
  });
  do {
    const wait = Math.min(Math.max(Date.now() - startedAt, SHORTEST_WAIT_MS), LONGEST_WAIT_MS);
    await until(() => toldOfClose, { at: Date.now() + wait, summary: 'Wait to check on the conversation' });
  } while (!toldOfClose && (await isNeeded()));
}
