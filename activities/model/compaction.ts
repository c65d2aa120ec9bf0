import type { Activities, CompactionResult, Cursor } from '../../contract/activities.ts';
import { amend, countMedia, type Line, trackServerCalls, withoutThinking } from '../../contract/amendments.ts';
import { type Block, blocksOf, textOf } from '../../contract/content.ts';
import type { Amendment } from '../../contract/log.ts';
import { say } from '../../contract/sentences.ts';
import { cut, SIZES } from '../../contract/sizes.ts';
import type { Transcript } from '../../contract/transcript.ts';
import { addUsage, NO_USAGE } from '../../contract/usage.ts';
import type { Agent } from '../../definitions/agent.ts';
import { withHeartbeat } from '../heartbeat.ts';
import { currentRun, type Host, temporalOf, unknownAgent } from '../host.ts';
import { estimateTokens } from './context-size.ts';
import { type FailureKind, failureKindOf } from './repairs.ts';
import { buildRequest, maxTokensFor } from './request.ts';
import { send } from './stream.ts';

type Omission = Parameters<typeof amend>[1];

const SHARE_KEPT = 0.25;

/** The places where the context may be split: never between a call and its result, and only after some reply. */
export function cutPoints(lines: Line[]): number[] {
  const openServerCalls = new Set<unknown>();
  const points: number[] = [];
  let seenReply = false;
  for (const [index, { role, content }] of lines.entries()) {
    const holdsResults = blocksOf(content).some((block) => block.type === 'tool_result');
    if (seenReply && !holdsResults && openServerCalls.size === 0) points.push(index);
    trackServerCalls(openServerCalls, content);
    seenReply ||= role === 'assistant';
  }
  return points;
}

/** The usable cut points, up to the one that keeps about a quarter of the context. */
function usableCutPoints(lines: Line[]): number[] {
  const weights = lines.map((line) => estimateTokens([line]));
  let room = weights.reduce((sum, weight) => sum + weight, 0) * SHARE_KEPT;
  const lastNotKept = weights.findLastIndex((weight) => {
    room -= weight;
    return room < 0;
  });
  const points = cutPoints(lines);
  const ideal = points.findIndex((point) => point > lastNotKept);
  return ideal < 0 ? points : points.slice(0, ideal + 1);
}

const doesNotFit = (failure?: FailureKind): boolean => failure === 'too_long' || failure === 'too_large';

/** What the request for a summary can do without, mildest first. The conversation itself is not amended. */
function omissionsFor(failure: FailureKind, older: Line[]): Omission[] {
  const all = { from: 0, to: Number.POSITIVE_INFINITY };
  const media: Omission[] = older.some((line) => countMedia(line.content) > 0) ? [{ change: 'media', ...all }] : [];
  if (failure === 'thinking_unbound') return [{ change: 'thinking', ...all }];
  if (failure === 'invalid') return media;
  if (!doesNotFit(failure)) return [];
  const [largest] = older
    .filter(({ role, seq }) => role === 'user' && seq >= 0)
    .toSorted((one, other) => estimateTokens([other]) - estimateTokens([one]));
  return largest ? [...media, { change: 'content', from: largest.seq, to: largest.seq + 1 }] : media;
}

/** Works round any failure that the next turn would meet too, or a full conversation could never go on. */
async function compact(host: Host, agent: Agent, transcript: Transcript, cursor: Cursor): Promise<CompactionResult> {
  const { lines, setup, queued } = transcript;
  const omitted: Omission[] = [];
  let [points, cutOffs, usage] = [usableCutPoints(lines), 0, NO_USAGE];
  for (let point = points.at(-1); point !== undefined && setup; point = points.at(-1)) {
    // At first the same prompt, tools and messages as before, so the cache and the thinking signatures still hold.
    const older = omitted.reduce((rest, omission) => withoutThinking(amend(rest, omission)), lines.slice(0, point));
    const asking = { role: 'user', content: say.summarize } as const;
    const messages = [...older.map(({ role, content }) => ({ role, content })), asking];
    const request = (model: string) =>
      buildRequest(agent, transcript, { model, messages, cutOffs, noCalls: true, plainText: true });
    const answer = await send({ client: host.anthropic, agent, request });
    const message = answer.kind === 'response' ? answer.message : undefined;
    if (answer.kind === 'response') usage = addUsage(usage, answer.usage);

    const summary = cut(textOf((message?.content ?? []) as unknown as Block[]).trim(), SIZES.answerCharacters);
    if (message?.stop_reason === 'end_turn' && summary) {
      const kept = lines.slice(point);
      const contextFrom = [...kept, ...queued.values()].reduce((from, { since }) => Math.min(from, since), cursor.to);
      return { kind: 'compacted', setup, summary, keepFrom: kept[0]?.seq ?? cursor.to, contextFrom, usage };
    }
    const failure = failureKindOf(answer);
    const isNew = ({ change }: Amendment) => !omitted.some((earlier) => earlier.change === change);
    const omission = failure && omissionsFor(failure, older).find(isNew);
    const canRaiseMaxTokens = maxTokensFor(agent, agent.model, cutOffs + 1) > maxTokensFor(agent, agent.model, cutOffs);
    if (message?.stop_reason === 'max_tokens' && canRaiseMaxTokens) {
      // Four times as much, because maxTokens may have been chosen for short answers.
      cutOffs += 2;
    } else if (doesNotFit(failure) && (points.length > 1 || !omission)) {
      points = points.slice(0, Math.floor(points.length / 2));
    } else if (omission) {
      omitted.push(omission);
    } else {
      const detail = answer.kind === 'response' ? `No whole summary came (${message?.stop_reason}).` : answer.detail;
      return { kind: 'failed', detail, usage };
    }
  }
  return { kind: 'nothing_to_compact', usage };
}

/** Has the model summarize the older part of its context. Nothing changes until the workflow records the result. */
export const compactActivity =
  (host: Host): Activities['steadyhand.compact'] =>
  ({ agent: name, cursor }) =>
    withHeartbeat(async () => {
      const agent = host.catalog.agents.get(name);
      if (!agent) return { kind: 'failed', detail: unknownAgent(host, name).detail, usage: NO_USAGE };
      const { transcript } = await host.contexts.read(temporalOf(host), currentRun(), cursor);
      return compact(host, agent, transcript, cursor);
    });
