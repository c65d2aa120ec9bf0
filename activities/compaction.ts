import type { Activities, CompactionResult, Cursor } from '../contract/activities.ts';
import { type Line, trackServerCalls, withoutThinking } from '../contract/amendments.ts';
import { type Block, blocksOf, textOf } from '../contract/content.ts';
import { say } from '../contract/sentences.ts';
import { cut, SIZES } from '../contract/sizes.ts';
import type { Transcript } from '../contract/transcript.ts';
import { NO_USAGE } from '../contract/usage.ts';
import type { Agent } from '../definitions/agent.ts';
import { estimateTokens } from './context-size.ts';
import { withHeartbeat } from './heartbeat.ts';
import { currentRun, type Host, linkOf, unknownAgent } from './host.ts';
import { buildRequest } from './model-request.ts';
import { send } from './model-stream.ts';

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
function candidates(lines: Line[]): number[] {
  const weights = lines.map((line) => estimateTokens([line]));
  let room = weights.reduce((sum, weight) => sum + weight, 0) * SHARE_KEPT;
  const tooMuch = weights.findLastIndex((weight) => {
    room -= weight;
    return room < 0;
  });
  const points = cutPoints(lines);
  const ideal = points.findIndex((point) => point > tooMuch);
  return ideal < 0 ? points : points.slice(0, ideal + 1);
}

async function compact(host: Host, agent: Agent, transcript: Transcript, cursor: Cursor): Promise<CompactionResult> {
  const { lines, setup, queued } = transcript;
  let points = candidates(lines);
  let readable = (older: Line[]) => older;
  for (let point = points.at(-1); point !== undefined && setup; point = points.at(-1)) {
    // The same prompt, tools and messages as before, so the cache and the thinking signatures still hold.
    const older = readable(lines.slice(0, point)).map(({ role, content }) => ({ role, content }));
    const messages = [...older, { role: 'user', content: say.summarize } as const];
    const request = (model: string) =>
      buildRequest(agent, transcript, { model, messages, noCalls: true, plainText: true });
    const answer = await send({ client: host.anthropic, agent, request });

    if (answer.kind === 'too_long' || answer.kind === 'too_large') {
      points = points.slice(0, Math.floor(points.length / 2));
    } else if (answer.kind === 'thinking_unbound' && readable !== withoutThinking) {
      readable = withoutThinking;
    } else if (answer.kind !== 'response') {
      return { kind: 'failed', detail: answer.detail, usage: NO_USAGE };
    } else {
      const { content, stop_reason: stop } = answer.message;
      const { usage } = answer;
      const summary = cut(textOf(content as unknown as Block[]).trim(), SIZES.answerCharacters);
      if (stop !== 'end_turn' || !summary) return { kind: 'failed', detail: `No whole summary came (${stop}).`, usage };
      const kept = lines.slice(point);
      const contextFrom = [...kept, ...queued.values()].reduce((from, { since }) => Math.min(from, since), cursor.to);
      return { kind: 'compacted', setup, summary, keepFrom: kept[0]?.seq ?? cursor.to, contextFrom, usage };
    }
  }
  return { kind: 'nothing_to_compact', usage: NO_USAGE };
}

/** Has the model summarize the older part of its context. Nothing changes until the workflow records the result. */
export const compactActivity =
  (host: Host): Activities['steadyhand.compact'] =>
  ({ agent: name, cursor }) =>
    withHeartbeat(async () => {
      const agent = host.catalog.agents.get(name);
      if (!agent) return { kind: 'failed', detail: unknownAgent(host, name).detail, usage: NO_USAGE };
      const { transcript } = await host.contexts.read(linkOf(host), currentRun(), cursor);
      return compact(host, agent, transcript, cursor);
    });
