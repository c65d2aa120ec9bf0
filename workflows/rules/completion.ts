import { succeeded } from '../../contract/log.ts';
import { joinUntrusted } from '../../contract/policy.ts';
import { say } from '../../contract/sentences.ts';
import { jsonBytes } from '../../contract/sizes.ts';
import { argumentsOf, maskedArguments } from './approvals.ts';
import { type Answer, type Call, ofCall } from './call.ts';
import { keepDenials } from './denials.ts';
import { settleHolds } from './holds.ts';
import { record } from './log.ts';
import { repeatsUnfinished, stopLaterWrites } from './order.ts';
import { finishPoll } from './polling.ts';
import { enqueueTurn, REPORT_PREFIX } from './queue.ts';
import { countRepeat, countWrite } from './repeats.ts';
import { type Moment, type QueuedTurn, remember, type State, type Turn } from './state.ts';
import { addUnknownWrite } from './unknown-writes.ts';
import { completionId } from './waits.ts';

/** A larger first result is pointed to, not kept in the state. */
const KEPT_RESULT_BYTES = 2048;

const joined = (...notes: (string | false | undefined)[]): string | undefined =>
  notes.filter(Boolean).join('\n') || undefined;

const hasToolsText = ({ outcome }: Answer): boolean => ['ok', 'error', 'unavailable'].includes(outcome);

const asGiven = ({ plan }: Call): string => plan.asked ?? plan.fingerprint;

/** After a write, the writes that had finished before it began may be asked for again, and reads may repeat. */
function noteWrite(state: State, turn: Turn, call: Call, { outcome, content }: Answer): void {
  const { fingerprint } = call.plan;
  // Writes of one reply count as side by side, whichever got a slot first, unless their order was fixed.
  const isInOrder = call.background || call.plan.alone || state.policy?.concurrency === 1;
  const began = (isInOrder ? undefined : turn.uncounted?.since) ?? call.runningSince ?? 0;
  turn.written = turn.written.filter((earlier) => earlier.at >= began);
  countWrite(turn, asGiven(call));
  // An unknown write is blocked until it is settled, and then counts as written unless it was not applied.
  // A sub-agent never learns how its parent's operator settled one.
  if (outcome !== 'ok' && state.parent) return;
  const kept = outcome === 'ok' && jsonBytes(content) <= KEPT_RESULT_BYTES ? content : undefined;
  for (const asked of new Set([fingerprint, ...call.askedAs])) {
    turn.written.push({ fingerprint: asked, callId: call.id, at: state.log.length, content: kept });
  }
}

export const reportTurnId = (call: Call): string | undefined => (call.background ? REPORT_PREFIX + call.id : undefined);

/** The notifier hears how a background approval ended from the approval itself, and of anything else from this turn. */
function howToReport(call: Call, outcome: Answer['outcome'], expected = false): Partial<QueuedTurn> {
  const { traceparent, deferred, completions, stopped } = call;
  const isNew = deferred !== undefined || completions !== undefined;
  if (outcome === 'not_run' && (expected || (stopped && deferred === 'steered'))) return { manner: 'quiet' };
  return { traceparent, ...(isNew && { cause: 'call' }) };
}

/** Gives a call its one result. While there is doubt that result is "unknown", whatever else has happened since. */
export function finishCall(moment: Moment, call: Call, proposed: Answer): void {
  const { state } = moment;
  const { tool, plan, attempts, doubt } = call;
  const { read: readBySubAgent, expected, cachedAs, ...given } = proposed;
  const answer: Answer =
    doubt && proposed.outcome !== 'ok' ? { outcome: 'unknown', content: say.unknownOutcome(tool) } : given;
  const { outcome, content } = answer;
  const { turn } = state;
  const report = reportTurnId(call);
  const signInRequired = proposed.outcome === 'sign_in_required' || undefined;
  const untrusted = readBySubAgent ?? (plan.untrusted && hasToolsText(proposed) ? [tool] : undefined);
  state.untrusted = joinUntrusted(state.untrusted, untrusted);
  if (!succeeded(outcome) || repeatsUnfinished(state, call, answer)) stopLaterWrites(state, call);
  if (outcome !== 'unknown') settleHolds(state, call.holds, outcome === 'ok');
  state.calls = state.calls.filter((other) => other !== call);
  state.activeAt = moment.now;
  // An attempt that is in doubt may have started a job, whose completion is then late and not unheard of.
  if (call.completions || doubt) {
    state.endedWaits ??= [];
    remember(state.endedWaits, { id: completionId(state, call), outcome });
  }

  if (doubt && outcome === 'unknown') {
    const { idempotencyKey = '', key } = plan;
    const turnId = report ?? call.turnId;
    const input = maskedArguments(call);
    const tried = call.triedAs ?? { input, idempotencyKey, key };
    addUnknownWrite(moment, { ...ofCall(call), turnId, ...tried, holds: call.holds, cause: doubt.cause });
  }
  if (turn && plan.effect !== 'read' && (outcome === 'ok' || outcome === 'unknown'))
    noteWrite(state, turn, call, answer);
  if (outcome === 'denied') {
    keepDenials(
      state,
      [plan.fingerprint, ...call.askedAs].map((fingerprint) => ({ fingerprint, text: String(content) })),
    );
  }
  const polled = turn && finishPoll(turn, call, answer, moment.now);
  const repeated = turn && !report && !polled && countRepeat(turn, state.policy?.repeats ?? 0, asGiven(call), content);
  const note = joined(
    answer.note,
    call.edit && say.edited(argumentsOf(call)),
    call.approval?.replaced && say.termsChanged,
    repeated,
  );
  if (cachedAs) state.context.cached = [...(state.context.cached ?? []), { seq: state.log.length, digest: cachedAs }];
  record(moment, {
    type: 'call_finished',
    ...ofCall(call),
    ...answer,
    note,
    attempts,
    reportTurnId: report,
    deferred: call.deferred,
    isAnswer: (plan.waitsFor === 'question' && outcome === 'ok') || undefined,
    untrusted: untrusted && true,
  });

  for (const id of call.duplicateCallIds) {
    const shared = { ...ofCall({ ...call, id }), content, note: joined(note, say.repeatedWrite(call.id)) };
    record(moment, { type: 'call_finished', ...shared, outcome: succeeded(outcome) ? 'repeat' : outcome, attempts: 0 });
  }
  if (report) enqueueTurn(moment, { id: report, signInRequired, ...howToReport(call, outcome, expected) });
  else if (turn) turn.signInRequired ??= signInRequired;
}
