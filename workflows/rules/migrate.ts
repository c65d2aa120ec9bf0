import type { Answer, Call, Phase, PhaseOf } from './call.ts';
import { STATE_VERSION, type State, type Turn } from './state.ts';

/** Version 1 had flags in place of phases. */
interface CallV1 extends Omit<Call, 'phase' | 'duplicateCallIds' | 'edit' | 'stopped'> {
  twins: string[];
  waiting?: Omit<PhaseOf<'awaiting_approval'>, 'name'>;
  edited?: boolean;
  replaces?: string;
  nextApprovalId?: string;
  stopped?: boolean;
  resetChecked?: boolean;
  task?: string;
  retryAt?: number;
  refusal?: Answer;
}

interface StateV1 extends Omit<State, 'version' | 'calls' | 'turn' | 'denials' | 'unguarded' | 'ledgerNews'> {
  version: 1;
  calls: CallV1[];
  turn?: Omit<Turn, 'phase'> & { opened?: boolean };
}

export type CarriedState = State | StateV1;

function phaseOf({ waiting, refusal, task, runningSince, retryAt, nextApprovalId }: CallV1): Phase {
  if (waiting) return { name: 'awaiting_approval', ...waiting };
  if (refusal) return { name: 'refused', answer: refusal };
  if (task !== undefined) return { name: 'delegated', task, takenOver: [] };
  if (runningSince === undefined) return { name: 'checking', nextApprovalId };
  return retryAt === undefined ? { name: 'running' } : { name: 'backing_off', until: retryAt };
}

function migrateCall(old: CallV1): Call {
  const { twins, edited, replaces, stopped, resetChecked = false, ...rest } = old;
  const { waiting: _waiting, refusal: _refusal, task: _task, retryAt: _at, nextApprovalId: _id, ...facts } = rest;
  return {
    ...facts,
    phase: phaseOf(old),
    duplicateCallIds: twins,
    edit: edited ? { replaces } : undefined,
    stopped: stopped ? { resetRuledOut: resetChecked } : undefined,
  };
}

/** The state that an earlier run carried on, in today's form. */
export function migrate(carried: CarriedState): State {
  // An error of this kind fails the task and not the workflow, so a newer worker can still take it up.
  if (carried.version > STATE_VERSION) {
    throw new Error('This conversation was carried on by a newer Steadyhand. Upgrade this worker.');
  }
  if (carried.version === STATE_VERSION) return carried;
  const calls = carried.calls.map(migrateCall);
  const state: State = {
    ...carried,
    version: STATE_VERSION,
    calls,
    turn: undefined,
    denials: [],
    unguarded: [],
    ledgerNews: [],
  };
  if (!carried.turn) return state;
  const { opened, ...turn } = carried.turn;
  return { ...state, turn: { ...turn, phase: { name: opened ? 'calling' : 'opening' } } };
}
