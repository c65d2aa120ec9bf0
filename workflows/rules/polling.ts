import { say } from '../../contract/sentences.ts';
import type { Answer, Call } from './call.ts';
import { remember, type Turn } from './state.ts';

const pollOf = (turn: Turn, { plan }: Call) =>
  turn.polls?.find(({ fingerprint }) => fingerprint === (plan.asked ?? plan.fingerprint));

/** Counts a call of a polled tool and holds it back until it is due. Past the tool's limit, refuses it. */
export function schedulePoll(turn: Turn, call: Call): void {
  const { poll, asked, fingerprint } = call.plan;
  if (!poll) return;
  const earlier = pollOf(turn, call);
  if (!earlier) {
    turn.polls ??= [];
    remember(turn.polls, { fingerprint: asked ?? fingerprint, times: 1, lastAt: 0 });
  } else if (earlier.times >= poll.times) {
    call.phase = { name: 'refused', answer: { outcome: 'not_run', content: say.pollLimit(call.tool, poll.times) } };
  } else {
    earlier.times++;
    call.phase = { name: 'awaiting_poll' };
  }
}

/** When a poll may start: `every` after the one before it ended. Undefined while that one is still open. */
export function pollDueAt(turn: Turn | undefined, calls: Call[], call: Call): number | undefined {
  const poll = turn && pollOf(turn, call);
  if (!turn || !poll) return 0;
  const isBehind = calls.slice(0, calls.indexOf(call)).some((other) => pollOf(turn, other) === poll);
  return isBehind ? undefined : poll.lastAt + (call.plan.poll?.everyMs ?? 0);
}

/** Notes when a poll ended. True if it worked, because then the same result again is no sign of a loop. */
export function finishPoll(turn: Turn, call: Call, { outcome }: Answer, now: number): boolean {
  const poll = pollOf(turn, call);
  if (poll) poll.lastAt = now;
  return poll !== undefined && outcome === 'ok';
}
