// The guard against a model that asks for the same thing over and over.
import { type HeldContent, isAttachment } from '../../contract/content.ts';
import type { PlannedCall } from '../../contract/plans.ts';
import { say } from '../../contract/sentences.ts';
import { tag } from '../../contract/tags.ts';
import { type Moment, type Repeat, remember, type Turn } from './state.ts';

/**
 * A write clears the counts, and a call's result replaces that of an identical call. In a reply that has either, the
 * order of finishing would decide. So its results are judged against earlier rounds, and counted when all are in.
 */
export function beginCounting({ state, patched }: Moment, turn: Turn, calls: PlannedCall[]): void {
  const hasWrite = calls.some(({ plan }) => plan.kind === 'run' && plan.effect !== 'read');
  const hasSameCall =
    new Set(calls.map(({ plan }) => (plan.kind === 'run' && plan.asked) || plan.fingerprint)).size < calls.length;
  if (calls.length < 2 || !(hasWrite || hasSameCall) || !patched('count-repeats-by-round')) return;
  turn.uncounted = { since: state.log.length, results: [], writes: [] };
}

export function endCounting(turn: Turn): void {
  const { results = [], writes = [] } = turn.uncounted ?? {};
  turn.uncounted = undefined;
  const inFixedOrder = (a: Repeat, b: Repeat) => (a.fingerprint + a.result < b.fingerprint + b.result ? -1 : 1);
  for (const repeat of results.sort(inFixedOrder)) keep(turn, repeat);
  if (writes.length > 0) turn.repeats = turn.repeats.filter(({ fingerprint }) => writes.includes(fingerprint));
}

function keep(turn: Turn, repeat: Repeat): void {
  const seen = turn.repeats.find(({ fingerprint }) => fingerprint === repeat.fingerprint);
  if (seen?.result === repeat.result) {
    Object.assign(seen, repeat);
  } else {
    turn.repeats = turn.repeats.filter((one) => one !== seen);
    remember(turn.repeats, repeat);
  }
}

/** After a write, any other call may well give the same result again. */
export function countWrite(turn: Turn, fingerprint: string): void {
  if (turn.uncounted) turn.uncounted.writes.push(fingerprint);
  else turn.repeats = turn.repeats.filter((repeat) => repeat.fingerprint === fingerprint);
}

/** Counts rounds in which a call gave the result that it gave last time. Returns what to tell the model, if anything. */
export function countRepeat(turn: Turn, limit: number, fingerprint: string, content: HeldContent): string | undefined {
  const result = isAttachment(content) ? (content.hash ?? `${content.bytes} bytes`) : tag(JSON.stringify(content));
  const round = turn.spend.rounds;
  const seen = turn.repeats.find((one) => one.fingerprint === fingerprint && one.result === result);
  const times = seen ? seen.times + Number(seen.round !== round) : 1;
  if (turn.uncounted) turn.uncounted.results.push({ fingerprint, result, times, round });
  else keep(turn, { fingerprint, result, times, round });
  if (!seen || times < limit) return undefined;
  if (times === limit) return say.sameResultWarning(limit);
  turn.cap ??= 'repeats';
  return say.sameResultStop;
}
