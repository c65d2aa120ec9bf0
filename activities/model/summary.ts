import {
  amend,
  countMedia,
  type Line,
  type LineAmendment,
  withOnlyTrueMarkers,
  withoutThinking,
} from '../../contract/amendments.ts';
import { type Block, textOf } from '../../contract/content.ts';
import { withoutImitations } from '../../contract/imitations.ts';
import { say } from '../../contract/sentences.ts';
import { cut, SIZES } from '../../contract/sizes.ts';
import type { Transcript } from '../../contract/transcript.ts';
import type { Caps } from '../../contract/usage.ts';
import { estimateTokens } from './context-size.ts';
import type { Rejection } from './errors.ts';
import { type FailureKind, failureKindOf, fileRepairs, firstUnaccepted, imageRepairs } from './repairs.ts';
import { buildRequest, maxTokensFor } from './request.ts';
import { type Exchange, type Response, send } from './stream.ts';

export type SummaryResult =
  /** Covers the lines before `point`. */
  | { kind: 'summary'; summary: string; point: number }
  /** `refused` is about this conversation. `failed` is about the account, the key or the caps. */
  | { kind: 'refused' | 'failed'; detail: string };

const doesNotFit = (failure?: FailureKind): boolean => failure === 'too_long' || failure === 'too_large';

/** What the request for a summary can do without, mildest first. The conversation itself is not amended. */
function omissionsFor(answer: Response | Rejection, older: Line[]): LineAmendment[] {
  const failure = failureKindOf(answer);
  const all = { from: 0, to: Number.POSITIVE_INFINITY };
  const media: LineAmendment[] = older.some((line) => countMedia(line.content) > 0)
    ? [{ change: 'media', ...all }]
    : [];
  if (failure === 'thinking_unbound') return [{ change: 'thinking', ...all }];
  if (failure === 'no_access') return fileRepairs(older, '', { newFrom: 0 });
  if (failure === 'too_many_images') return [...imageRepairs(older, all.to), ...media];
  if (failure === 'invalid') return media;
  if (!doesNotFit(failure)) return [];
  const [largest] = older
    .filter(({ role, seq }) => role === 'user' && seq >= 0)
    .toSorted((one, other) => estimateTokens([other]) - estimateTokens([one]));
  return largest ? [...media, { change: 'content', from: largest.seq, to: largest.seq + 1 }] : media;
}

/**
 * Asks for a summary of the lines before the last of `cutPoints`, or before an earlier one if those do not fit.
 * Works round any failure that the next turn would meet too.
 */
export async function summarize(
  { budget, ...exchange }: Omit<Exchange, 'request'> & { budget?: Caps },
  transcript: Transcript,
  cutPoints: number[],
): Promise<SummaryResult> {
  const { agent, meter } = exchange;
  const lines = withOnlyTrueMarkers(transcript.lines, firstUnaccepted(transcript));
  const omitted: LineAmendment[] = [];
  let [points, cutOffs] = [cutPoints, 0];
  for (let point = points.at(-1); point !== undefined; point = points.at(-1)) {
    // At first the same prompt, tools and messages as before, so the thinking signatures still hold.
    const older = omitted.reduce((rest, omission) => withoutThinking(amend(rest, omission)), lines.slice(0, point));
    const asking = { role: 'user', content: say.summarize } as const;
    const messages = [...older.map(({ role, content }) => ({ role, content })), asking];
    // A summary runs no code, so it needs no container.
    const request = (model: string) =>
      buildRequest(agent, { setup: transcript.setup }, { model, messages, cutOffs, noCalls: true, plainText: true });
    const answer = await send({ ...exchange, request }).catch((error: Error) => {
      if (!meter.hasUsedUp(budget)) throw error;
      return { kind: 'fatal', reason: 'broken_stream', detail: error.message } as const;
    });
    const message = answer.kind === 'response' ? answer.message : undefined;

    const summary = cut(textOf((message?.content ?? []) as unknown as Block[]).trim(), SIZES.answerCharacters);
    if (message?.stop_reason === 'end_turn' && summary) {
      return { kind: 'summary', summary: withoutImitations(summary), point };
    }
    const isNew = ({ change }: LineAmendment) => !omitted.some((earlier) => earlier.change === change);
    const omission = omissionsFor(answer, older).find(isNew);
    const canRaiseMaxTokens = maxTokensFor(agent, agent.model, cutOffs + 1) > maxTokensFor(agent, agent.model, cutOffs);
    if (message?.stop_reason === 'max_tokens' && canRaiseMaxTokens) {
      // Four times as much, because maxTokens may have been chosen for short answers.
      cutOffs += 2;
    } else if (doesNotFit(failureKindOf(answer)) && (points.length > 1 || !omission)) {
      points = points.slice(0, Math.floor(points.length / 2));
    } else if (omission) {
      omitted.push(omission);
    } else if (answer.kind === 'response') {
      return { kind: 'refused', detail: `No whole summary came (${message?.stop_reason}).` };
    } else {
      return {
        kind: answer.kind === 'fatal' || answer.kind === 'no_access' ? 'failed' : 'refused',
        detail: answer.detail,
      };
    }
  }
  return { kind: 'refused', detail: 'Not even the oldest messages fit in a request for a summary.' };
}
