import type { ModelInput } from '../../contract/activities.ts';
import {
  allBlocks,
  countImages,
  countMedia,
  fileIdOf,
  type Line,
  type LineAmendment,
  NO_RANGE,
  withOnlyTrueMarkers,
} from '../../contract/amendments.ts';
import { blocksOf, isThinking } from '../../contract/content.ts';
import type { Amendment } from '../../contract/log.ts';
import { jsonBytes } from '../../contract/sizes.ts';
import type { Transcript } from '../../contract/transcript.ts';
import type { Rejection } from './errors.ts';
import type { Response } from './stream.ts';

export type FailureKind = Rejection['kind'] | 'refusal';

export function failureKindOf(answer: Response | Rejection): FailureKind | undefined {
  if (answer.kind !== 'response') return answer.kind;
  const stop = answer.message.stop_reason;
  return stop === 'refusal' ? 'refusal' : stop === 'model_context_window_exceeded' ? 'too_long' : undefined;
}

/** With more images than `most` in a request, none may be large. Keeping fewer leaves room for the next rounds. */
const IMAGES = { most: 20, kept: 15 };

/** The API has accepted nothing from here on, so no thinking is bound to it. */
export const firstUnaccepted = ({ lastReply }: Transcript): number => lastReply?.seq ?? 0;
const linesFrom = (lines: Line[], from: number): Line[] => lines.filter((line) => line.seq >= from);

/** The changes that are due before any request is sent. */
export function preparationsFor(transcript: Transcript): Amendment[] {
  const { lines, container, openServerCalls } = transcript;
  const since = firstUnaccepted(transcript);
  const due: Amendment[] = [];
  if (withOnlyTrueMarkers(lines, since) !== lines) due.push({ change: 'imitations', since, ...NO_RANGE });
  // Code that waits for a tool's result can go on only in its own container, so that one is tried however old it is.
  const hasExpired = container && openServerCalls.size === 0 && !(Date.parse(container.expiresAt) > Date.now());
  if (hasExpired) due.push({ change: 'container', ...NO_RANGE });
  return due;
}

/** Sets aside the files that the API's error names. With `orAny`, if it names none, the new ones and then all. */
export function fileRepairs(lines: Line[], detail: string, orAny?: { newFrom: number }): LineAmendment[] {
  const idsIn = (some: Line[]) => [
    ...new Set(some.flatMap((line) => allBlocks(line.content)).flatMap((block) => fileIdOf(block) ?? [])),
  ];
  const words = new Set(detail.split(/[^\w-]+/));
  const named = idsIn(lines).filter((id) => words.has(id));
  const suspects = named.length > 0 || !orAny ? [named] : [idsIn(linesFrom(lines, orAny.newFrom)), idsIn(lines)];
  return suspects.filter((ids) => ids.length > 0).map((fileIds) => ({ change: 'files', fileIds, ...NO_RANGE }));
}

/** The oldest images give way. Some clouds count documents as images, so the second try keeps only the new ones. */
export function imageRepairs(lines: Line[], newFrom: number): LineAmendment[] {
  const fresh = Math.min(Math.max(countImages(linesFrom(lines, newFrom)), 1), IMAGES.most);
  return [Math.max(fresh, IMAGES.kept), fresh]
    .filter((keep) => keep < countImages(lines))
    .map((keep) => ({ change: 'images', keep, ...NO_RANGE }));
}

/**
 * The changes that might get a request past a failure, mildest first. None is recorded unless the API then accepts
 * the request, so a 400 that comes from the agent's settings costs no content.
 */
export function repairsFor(answer: Response | Rejection, transcript: Transcript, input: ModelInput): Amendment[] {
  const { lines, container } = transcript;
  const { suspectBefore, lastResort, cursor } = input;
  const newFrom = firstUnaccepted(transcript);
  const detail = answer.kind === 'response' ? '' : answer.detail;
  const media = (from: number): Amendment[] =>
    linesFrom(lines, from).some((line) => countMedia(line.content) > 0)
      ? [{ change: 'media', from, to: cursor.to }]
      : [];
  const content = (to: number | undefined): Amendment[] =>
    to === undefined ? [] : [{ change: 'content', from: newFrom, to }];
  // Media that was once accepted can go bad too: a URL stops answering.
  const badContent = () => [
    ...media(newFrom),
    ...content(suspectBefore),
    ...(suspectBefore === undefined ? [] : media(0)),
  ];

  switch (failureKindOf(answer)) {
    case 'thinking_unbound':
      return [{ change: 'thinking', from: 0, to: cursor.to }];
    case 'too_long':
      return lastResort ? [...media(newFrom), ...content(cursor.to)] : [];
    case 'too_large':
      if (lastResort) return [...media(newFrom), ...content(cursor.to)];
      // Where older content is the bulk, compaction makes the room, or every new file would be the one to go.
      return jsonBytes(linesFrom(lines, newFrom)) * 2 > jsonBytes(lines) ? media(newFrom) : [];
    case 'too_many_images':
      return [...imageRepairs(lines, newFrom), ...badContent()];
    case 'container_gone':
      return [...fileRepairs(lines, detail), ...(container ? [{ change: 'container', ...NO_RANGE } as const] : [])];
    case 'no_access':
      return fileRepairs(lines, detail, { newFrom });
    case 'refusal':
      return content(suspectBefore);
    case 'invalid':
      return [...fileRepairs(lines, detail), ...badContent()];
    case 'fatal':
    case undefined:
      return [];
  }
}

/** Applies an amendment, and returns what to record: it takes the thinking along if it changed what that is bound to. */
export function applyAmendment(transcript: Transcript, amendment: Amendment, seq: number): Amendment[] {
  const lastThinking = transcript.lines.findLast(({ content }) => blocksOf(content).some(isThinking));
  const bound = () => JSON.stringify(transcript.lines.filter((line) => line.seq < (lastThinking?.seq ?? 0)));
  const before = bound();
  transcript.amend(amendment, seq);
  const stillThinks = transcript.lines.some(({ content }) => blocksOf(content).some(isThinking));
  if (!stillThinks || bound() === before) return [amendment];
  const thinking: Amendment = { change: 'thinking', from: 0, to: seq };
  transcript.amend(thinking, seq);
  return [amendment, thinking];
}
