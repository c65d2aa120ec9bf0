import type { ModelOutcome, Reply } from '../../contract/activities.ts';
import { isAttachment, textOf } from '../../contract/content.ts';
import { say } from '../../contract/sentences.ts';
import { cut, SIZES } from '../../contract/sizes.ts';
import type { Ending } from '../../contract/turns.ts';
import { admitCalls } from './admission.ts';
import { capReached, charge, describeCap } from './caps.ts';
import { record } from './journal.ts';
import type { CapName, State, Turn } from './state.ts';
import { noSetbacks } from './turns.ts';

// Each function returns how the turn ends, or nothing if the model is to be asked again.

const MAX_DROPPED = 2;
const MAX_OUTPUT_REPAIRS = 2;

export const limitReached = (cap: CapName): Ending => ({
  status: 'limit_reached',
  reason: cap,
  detail: `The limit on ${describeCap(cap)} was reached.`,
});

/** Names a round by its place, so that it keeps its idempotency keys when a reset has the model ask again. */
export const roundSeed = (state: State, turn: Turn): string => `${state.seed}/${turn.number}.${turn.spend.rounds}`;

function takeAnswer(state: State, turn: Turn, { output }: Reply): Ending | undefined {
  const value = output && 'value' in output ? output.value : undefined;
  if (turn.cap) return { ...limitReached(turn.cap), output: value };
  if (!output || 'value' in output) return { status: 'answered', output: value };
  if (turn.outputRepairs++ >= MAX_OUTPUT_REPAIRS) {
    return {
      status: 'failed',
      reason: 'invalid_output',
      detail: `The answer does not fit the output schema: ${output.problem}.`,
    };
  }
  turn.text = '';
  state.remarks.push(say.invalidOutput(output.problem));
  return undefined;
}

export function takeReply(state: State, turn: Turn, reply: Reply): Ending | undefined {
  const { stop, content, blanks, model, contextTokens, container } = reply;
  if (isAttachment(content) || content.length > 0) {
    record(state, { type: 'reply', turnId: turn.id, content, blanks, model, contextTokens, container });
  }
  state.context.suspectBefore = undefined;
  turn.setbacks = noSetbacks();
  const text = reply.text ?? (isAttachment(content) ? '' : textOf(content));
  turn.text = stop === 'calls' ? '' : cut(turn.text + text, SIZES.answerCharacters);

  switch (stop) {
    case 'calls':
      admitCalls(state, turn, reply.calls, roundSeed(state, turn));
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

export function takeSetback(
  state: State,
  turn: Turn,
  setback: Exclude<ModelOutcome, { kind: 'reply' }>,
): Ending | undefined {
  if (setback.kind === 'context_full') {
    turn.contextFull = { certain: setback.certain };
    return undefined;
  }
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
