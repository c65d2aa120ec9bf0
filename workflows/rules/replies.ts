import type {
  ModelInput,
  ModelOutcome,
  ModelResult,
  NoDollarsLeft,
  Reply,
  WasReset,
} from '../../contract/activities.ts';
import type { Allowance } from '../../contract/budgets.ts';
import { isAttachment, textOf } from '../../contract/content.ts';
import { joinUntrusted } from '../../contract/policy.ts';
import { say } from '../../contract/sentences.ts';
import { cut, SIZES } from '../../contract/sizes.ts';
import type { Ending } from '../../contract/turns.ts';
import type { Caps } from '../../contract/usage.ts';
import { admitCalls } from './admission.ts';
import { capReached, charge, headroom, limitReached } from './caps.ts';
import { blockTurn } from './guards.ts';
import { cursor, record } from './log.ts';
import { noSetbacks } from './queue.ts';
import { type Moment, type State, subjectOf, type Turn } from './state.ts';

const MAX_DROPPED = 2;
const MAX_OUTPUT_REPAIRS = 2;

/** Names a round by its place, so that it keeps its idempotency keys when a reset has the model ask again. */
const roundSeed = (state: State, turn: Turn): string => `${state.seed}/${turn.number}.${turn.spend.rounds}`;

/** The tokens and dollars that the turn has left, if either is capped. */
export function budgetOf(state: State, turn: Turn): Caps | undefined {
  const capped = (['tokens', 'dollars'] as const)
    .map((measure) => [measure, headroom(state, turn, measure).left] as const)
    .filter(([, left]) => Number.isFinite(left));
  return capped.length > 0 ? Object.fromEntries(capped) : undefined;
}

/** A sub-agent's requests also count towards the limits of the agents above it. */
export function dollarLimitsOf({ policy, parent }: State): Allowance[] | undefined {
  const limits = [...(parent?.dollarLimits ?? []), ...(policy?.dollarLimits ?? [])];
  return limits.length > 0 ? limits : undefined;
}

/** Logs what the model has yet to be told, and gives the input of the next request. */
export function beginRequest(moment: Moment, turn: Turn): ModelInput {
  const { state } = moment;
  for (const text of state.remarks.splice(0)) record(moment, { type: 'remark', text });
  const { cutOffs, nothingToCompact, lastResort } = turn.setbacks;
  return {
    ...subjectOf(state, turn.traceparent),
    cursor: cursor(state),
    seed: roundSeed(state, turn),
    knownRun: state.run.id,
    sumUp: (turn.cap && true) ?? turn.handsOff,
    cutOffs: cutOffs || undefined,
    suspectBefore: state.context.suspectBefore,
    skipCompaction: nothingToCompact || turn.compactionFailed,
    lastResort,
    budget: budgetOf(state, turn),
    dollarLimits: dollarLimitsOf(state),
    untrusted: state.untrusted,
  };
}

/** Counts a request that read the log up to `seq`, whatever came of it. */
export function countRequest(moment: Moment, turn: Turn, seq: number, result: Exclude<ModelResult, WasReset>): void {
  charge(moment.state, turn, result.usage);
  moment.state.context.base = { seq, hash: result.hash };
  delete moment.state.context.cached;
  for (const amendment of result.amendments ?? []) record(moment, { type: 'amended', amendment });
}

/** Returns how the turn ends, or nothing if the model is to be asked again. */
export const takeOutcome = (moment: Moment, turn: Turn, outcome: ModelOutcome | undefined): Ending | undefined =>
  outcome && (outcome.kind === 'reply' ? takeReply(moment, turn, outcome) : takeSetback(moment.state, turn, outcome));

function takeAnswer(state: State, turn: Turn, { output }: Reply): Ending | undefined {
  const value = output && 'value' in output ? output.value : undefined;
  if (turn.cap) return { ...limitReached(turn.cap), output: value };
  if (!output || 'value' in output) return { status: 'answered', output: value };
  if (turn.outputRepairs++ >= MAX_OUTPUT_REPAIRS) {
    const detail = `The answer does not fit the output schema: ${output.problem}.`;
    return { status: 'failed', reason: 'invalid_output', detail };
  }
  turn.text = '';
  state.remarks.push(say.invalidOutput(output.problem));
  return undefined;
}

function takeReply(moment: Moment, turn: Turn, reply: Reply): Ending | undefined {
  const { state } = moment;
  const { stop, content, blanks, model, contextTokens, container, rule } = reply;
  state.untrusted = joinUntrusted(state.untrusted, reply.untrusted);
  if (state.parent && state.untrusted) state.plainOutput = reply.plainOutput;
  if (isAttachment(content) || content.length > 0) {
    // The answer to a wrap-up request is not asked for again, so it stands.
    const mark = reply.rejected && !turn.cap && { rejected: true };
    const guarded = { rule, ...(reply.hidesThinking && { hidesThinking: true }) };
    record(moment, {
      type: 'reply',
      turnId: turn.id,
      content,
      blanks,
      model,
      contextTokens,
      container,
      ...guarded,
      ...mark,
    });
  }
  state.context.suspectBefore = undefined;
  turn.setbacks = noSetbacks();
  turn.serverCallOpen = reply.serverCallOpen || stop === 'pause' || undefined;
  const text = reply.text ?? (isAttachment(content) ? '' : textOf(content));
  turn.text = stop === 'calls' ? '' : cut(turn.text + text, SIZES.answerCharacters);

  switch (stop) {
    case 'calls':
      admitCalls(moment, turn, reply.calls, roundSeed(state, turn));
      return undefined;
    case 'pause': {
      const cap = turn.cap ?? capReached(state, turn, ['rounds', 'tokens', 'dollars']);
      if (!cap) charge(state, turn, undefined, { rounds: 1 });
      return cap && limitReached(cap);
    }
    case 'cut_off':
      return { status: 'limit_reached', reason: 'max_tokens', detail: 'The reply was cut off. Raise maxTokens.' };
    case 'answer':
      return takeAnswer(state, turn, reply);
  }
}

export const outOfDollars = ({ name }: NoDollarsLeft): Ending => ({
  status: 'limit_reached',
  reason: name.endsWith('.user-dollars') ? 'user_dollars' : 'tenant_dollars',
  detail: `The budget ${JSON.stringify(name)} is used up.`,
  rule: { kind: 'budget', name },
});

function takeSetback(state: State, turn: Turn, setback: Exclude<ModelOutcome, Reply>): Ending | undefined {
  if (setback.kind === 'context_full') {
    turn.contextFull = { certain: setback.certain };
    return undefined;
  }
  if (setback.kind === 'blocked') return blockTurn(turn, setback.rule, setback.text);
  if (setback.kind === 'no_dollars_left') return outOfDollars(setback);
  if (setback.kind !== 'dropped') {
    // If the next request fails too, what this one carried is left out, or it would fail every turn from here on.
    if (setback.kind === 'refused' || setback.blameContent) state.context.suspectBefore = state.log.length;
    turn.text = '';
    const { kind: status, detail } = setback;
    return { status, reason: setback.kind === 'refused' ? 'refusal' : setback.reason, detail };
  }
  const { reason } = setback;
  if (reason === 'max_tokens') {
    turn.setbacks.cutOffs++;
  } else if (turn.setbacks.dropped++ >= MAX_DROPPED) {
    const detail = `The model gave no usable reply in ${turn.setbacks.dropped} requests (${reason}).`;
    return turn.cap
      ? limitReached(turn.cap)
      : { status: 'failed', reason: reason === 'empty' ? 'empty_reply' : reason, detail };
  }
  if (reason === 'empty') state.remarks.push(say.emptyReply);
  return undefined;
}
