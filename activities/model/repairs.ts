import type { ModelInput } from '../../contract/activities.ts';
import { countMedia } from '../../contract/amendments.ts';
import type { Amendment } from '../../contract/log.ts';
import type { Transcript } from '../../contract/transcript.ts';
import type { Rejection } from './errors.ts';
import type { Response } from './stream.ts';

export type FailureKind = Rejection['kind'] | 'refusal';

export function failureKindOf(answer: Response | Rejection): FailureKind | undefined {
  if (answer.kind !== 'response') return answer.kind;
  const stop = answer.message.stop_reason;
  return stop === 'refusal' ? 'refusal' : stop === 'model_context_window_exceeded' ? 'too_long' : undefined;
}

/**
 * The changes that might get a request past a failure, mildest first. None is recorded unless the API then accepts
 * the request, so a 400 that comes from the agent's settings costs no content.
 */
export function repairsFor(failure: FailureKind, { lines, lastReply }: Transcript, input: ModelInput): Amendment[] {
  const { suspectBefore, lastResort, cursor } = input;
  const firstUnaccepted = lastReply?.seq ?? 0;
  const media = (from: number): Amendment[] =>
    lines.some((line) => line.seq >= from && countMedia(line.content) > 0)
      ? [{ change: 'media', from, to: cursor.to }]
      : [];
  const content = (to: number | undefined): Amendment[] =>
    to === undefined ? [] : [{ change: 'content', from: firstUnaccepted, to }];
  const whatDoesNotFit = content(lastResort ? cursor.to : undefined);

  switch (failure) {
    case 'thinking_unbound':
      return [{ change: 'thinking', from: 0, to: cursor.to }];
    case 'too_long':
    case 'too_large':
      return [...(failure === 'too_large' || lastResort ? media(firstUnaccepted) : []), ...whatDoesNotFit];
    case 'refusal':
      return content(suspectBefore);
    case 'invalid':
      // Media that was once accepted can go bad too: a URL stops answering, or a file is deleted.
      return [...media(firstUnaccepted), ...content(suspectBefore), ...(suspectBefore === undefined ? [] : media(0))];
    case 'fatal':
      return [];
  }
}
