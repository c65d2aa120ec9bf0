import { log } from '@temporalio/activity';
import type { Activities, CompactionInput, CompactionResult } from '../../contract/activities.ts';
import { type Line, trackServerCalls } from '../../contract/amendments.ts';
import { blocksOf, textOf } from '../../contract/content.ts';
import { withoutImitations } from '../../contract/imitations.ts';
import type { Compaction } from '../../contract/log.ts';
import { cut } from '../../contract/sizes.ts';
import type { Transcript } from '../../contract/transcript.ts';
import { updateLedger } from '../../contract/write-ledger.ts';
import { readLog } from '../../temporal/log-reader.ts';
import { currentRun, type Host, temporalOf } from '../host.ts';
import { withinDollarLimits } from '../policy/model-dollars.ts';
import { type Choice, chooseFor } from './choice.ts';
import { estimateTokens } from './context-size.ts';
import { saidBefore } from './said.ts';
import { type SpendMeter, withSpendMeter } from './spend.ts';
import { summarize } from './summary.ts';

const REQUEST_CHARACTERS = 4_000;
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

const isUserMessage = ({ role, content, fromRuntime }: Line): boolean =>
  role === 'user' && !fromRuntime && !blocksOf(content).some((block) => block.type === 'tool_result');

/** What stands in for a summary: the previous one, and the user's latest message if that goes too. */
function leaveOut(
  { lines, compaction }: Transcript,
  point: number,
): Pick<Compaction, 'summary' | 'leftOut' | 'request'> {
  const index = lines.findLastIndex(isUserMessage);
  const latest = lines[index];
  const request = latest ? withoutImitations(cut(textOf(latest.content), REQUEST_CHARACTERS)) : compaction?.request;
  return { summary: compaction?.summary ?? '', leftOut: true, request: index < point ? request : undefined };
}

async function compact(
  host: Host,
  input: CompactionInput,
  choice: Choice,
  meter: SpendMeter,
): Promise<CompactionResult> {
  const { cursor, required, budget } = input;
  const { agent } = choice;
  const { transcript } = await host.contexts.read(temporalOf(host), currentRun(), cursor);
  const { lines, setup, queued, compaction: previous } = transcript;
  const points = usableCutPoints(lines);
  const ideal = points.at(-1);
  if (!setup || ideal === undefined) return { kind: 'nothing_to_compact', usage: meter.total };

  // The log is read first, so that a failure to read it wastes no summary.
  const entries = readLog(temporalOf(host), currentRun(), { from: previous?.writes?.to ?? 0, to: cursor.to });
  const writes = await updateLedger(previous?.writes, entries, { to: cursor.to, compactAt: agent.compactAt });
  const attempt = () => summarize({ ...choice, meter, budget }, transcript, points);
  let result = await attempt();
  // Older messages are given up only when the model has refused twice.
  if (result.kind === 'refused' && required) result = await attempt();
  const usage = meter.total;
  if (result.kind === 'failed' || (result.kind === 'refused' && !required)) {
    return { kind: 'failed', detail: result.detail, usage };
  }
  if (result.kind === 'refused') {
    log.warn('No summary could be had, so older messages are left out', { detail: result.detail });
  }
  const point = result.kind === 'summary' ? result.point : ideal;
  const kept = lines.slice(point);
  const said = saidBefore(previous?.said, lines, point, agent.compactAt);
  const facts = { writes, said, outstanding: withoutImitations(input.outstanding) };
  const standIn = result.kind === 'summary' ? { summary: result.summary } : leaveOut(transcript, ideal);
  const contextFrom = [...kept, ...queued.values()].reduce((from, { since }) => Math.min(from, since), cursor.to);
  return { kind: 'compacted', setup, ...standIn, ...facts, keepFrom: kept[0]?.seq ?? cursor.to, contextFrom, usage };
}

/** Has the model summarize the older part of its context. Nothing changes until the workflow records the result. */
export const compactActivity =
  (host: Host): Activities['steadyhand.compact'] =>
  (input) =>
    withSpendMeter(async (meter) => {
      const choice = await chooseFor(host, input);
      if ('reason' in choice) return { kind: 'failed', detail: choice.detail, usage: meter.total };
      const purchase = { input, agent: choice.agent, meter, tokens: 0 };
      const buy = () => compact(host, input, choice, meter);
      return { usage: meter.total, ...(await withinDollarLimits(host, purchase, buy)) };
    });
