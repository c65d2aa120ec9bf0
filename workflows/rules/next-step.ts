import type { Ending } from '../../contract/turns.ts';
import { mayStart, reasonNotToRun } from './admission.ts';
import { needsApproval } from './approvals.ts';
import { stepForBeginning } from './beginning.ts';
import type { Answer, Call, PhaseOf } from './call.ts';
import { limitReached } from './caps.ts';
import { messageToGuard } from './guards.ts';
import { hasEarlierWrite } from './order.ts';
import type { State, Turn } from './state.ts';
import { mayJoin } from './steering.ts';
import { hasCompletionDue } from './waits.ts';

export type CallStep =
  | { kind: 'await_poll' | 'get_approval' | 'queue' | 'await_slot' | 'take_slot' | 'resolve_doubt' | 'rule_out_reset' }
  | { kind: 'await_earlier_writes' | 'check' | 'look_up_terms' | 'reserve' | 'take_completion' }
  | { kind: 'await_completion'; until: number }
  | { kind: 'cancel_job'; phase: PhaseOf<'cancelling'> }
  | { kind: 'attempt'; at: number }
  | { kind: 'delegate'; phase: PhaseOf<'delegated'> }
  | { kind: 'guard_result' | 'finish'; answer: Answer };

/** What an open call does next. */
export function nextCallStep(state: State, call: Call): CallStep {
  const { phase, plan } = call;
  if (hasCompletionDue(call)) return { kind: 'take_completion' };
  if (phase.name === 'waiting') return { kind: 'await_completion', until: phase.wait.expiresAt };
  if (phase.name === 'cancelling') return { kind: 'cancel_job', phase };
  if (phase.name === 'answered') return { kind: 'finish', answer: phase.answer };
  if (phase.name === 'guarding_result') return { kind: 'guard_result', answer: phase.answer };
  if (phase.name === 'awaiting_approval') return { kind: 'get_approval' };
  if (phase.name === 'in_doubt') return { kind: 'resolve_doubt' };
  // A sub-agent that has started is passed an interrupt, and ends by itself.
  if (phase.name === 'delegated' && phase.childId) return { kind: 'delegate', phase };
  if (phase.name === 'refused') return stepToStop(call, phase.answer);
  if (phase.name === 'awaiting_earlier_writes') {
    return { kind: call.stopped || !hasEarlierWrite(state, call) ? 'check' : 'await_earlier_writes' };
  }
  const reason = reasonNotToRun(state, call);
  if (reason) return stepToStop(call, reason);
  // Only an idempotent write may be tried again, with the same key, while an earlier attempt is in doubt.
  if (call.doubt && (plan.effect !== 'idempotent-write' || call.triedAs)) return { kind: 'resolve_doubt' };
  switch (phase.name) {
    case 'awaiting_poll':
      return { kind: 'await_poll' };
    case 'checking':
      if (plan.hasTerms && !plan.terms) return { kind: 'look_up_terms' };
      return { kind: needsApproval(state, call) ? 'get_approval' : 'queue' };
    case 'queued':
      return { kind: mayStart(state, call) ? 'take_slot' : 'await_slot' };
    case 'reserving':
      return { kind: 'reserve' };
    case 'running':
      return { kind: 'attempt', at: 0 };
    case 'backing_off':
      return { kind: 'attempt', at: phase.until };
    case 'delegated':
      return { kind: 'delegate', phase };
  }
}

/** The model is told that a write was not made only when no attempt, even one that a reset forgot, may have made it. */
function stepToStop({ doubt, stopped, plan }: Call, answer: Answer): CallStep {
  if (doubt) return { kind: 'resolve_doubt' };
  if (stopped && !stopped.resetRuledOut && plan.effect !== 'read') return { kind: 'rule_out_reset' };
  return { kind: 'finish', answer };
}

export type TurnStep =
  | { kind: 'open' | 'guard_message' | 'await_calls' | 'take_steering' | 'compact' | 'ask_model' }
  | { kind: 'guard_history' | 'check_source' }
  | { kind: 'stop' | 'finish'; ending: Ending };

const WITH_STAFF: Ending = {
  status: 'handed_off',
  detail: 'Staff have this conversation, so the model was not asked.',
};

/** What the turn under way does next. */
export function nextTurnStep(state: State, turn: Turn): TurnStep {
  const { phase, interrupted, cap, spend, contextFull, manner } = turn;
  if (phase.name === 'ended')
    return mayJoin(state, turn) ? { kind: 'take_steering' } : { kind: 'finish', ending: phase.ending };
  if (phase.name === 'opening' && !interrupted) return { kind: 'open' };
  if (messageToGuard(state)) return { kind: 'guard_message' };
  if (phase.name !== 'asking') return { kind: 'await_calls' };
  if (interrupted) return { kind: 'stop', ending: { status: 'interrupted', reason: interrupted } };
  if (manner === 'staff' || (state.handOff && !turn.handsOff)) return { kind: 'finish', ending: WITH_STAFF };
  if (mayJoin(state, turn)) return { kind: 'take_steering' };
  // A turn that has done some work gets a last request, to sum it up. One that has done none costs nothing more.
  if (cap && spend.tokens === 0 && spend.rounds === 0) return { kind: 'finish', ending: limitReached(cap) };
  return { kind: stepForBeginning(state, turn) ?? (contextFull ? 'compact' : 'ask_model') };
}
