import { patched, workflowInfo } from '@temporalio/workflow';
import { jsonBytes } from '../../contract/sizes.ts';
import { tailStart } from '../rules/log.ts';
import type { Patch } from '../rules/patches.ts';
import type { State } from '../rules/state.ts';

const MB = 1024 * 1024;

// The server ends a run at 51,200 events or 50 MB, and takes no signals after 10,000.
const FULL_BYTES = 4 * MB;
const CRITICAL = { events: 8_000, bytes: 20 * MB };
const MAX_CARRIED_BYTES = 1.5 * MB;

// Each part of the state is bounded, but not their sum. The large parts pass, and the move waits for that.
const canBeCarried = (state: State): boolean => jsonBytes({ ...state, log: undefined }) <= MAX_CARRIED_BYTES;

const isPatched = () => patched('continue-while-busy' satisfies Patch);

/** A closing conversation is about to end anyway. */
function runIsFull(state: State): boolean {
  if (state.closing) return false;
  const { historyLength, historySize, continueAsNewSuggested } = workflowInfo();
  const full =
    continueAsNewSuggested ||
    historySize >= FULL_BYTES ||
    historyLength >= (state.policy?.eventsPerRun ?? CRITICAL.events);
  // After a compaction the workflow sheds what the model no longer reads.
  const compacted = state.context.from > Math.max(tailStart(state), state.run.firstSeq);
  return (full || compacted) && canBeCarried(state);
}

function isNearLimits(): boolean {
  const { historyLength, historySize } = workflowInfo();
  return historyLength >= CRITICAL.events || historySize >= CRITICAL.bytes;
}

/** Temporal stores even the signals that are refused, so they can fill a run that is busy or closing. It moves anyway. */
export const mustContinueAsNew = (state: State): boolean => isNearLimits() && canBeCarried(state) && isPatched();

export function mayContinueAsNew(
  state: State,
  { inFlight, following }: { inFlight: number; following: number },
): boolean {
  return (inFlight === following && runIsFull(state) && (following === 0 || isPatched())) || mustContinueAsNew(state);
}

/** A request to the model is cancelled, so that it is not paid for to its end. */
export const runIsCritical = (state: State): boolean => isNearLimits() && runIsFull(state);
