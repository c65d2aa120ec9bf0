import { workflowInfo } from '@temporalio/workflow';
import { jsonBytes } from '../../contract/sizes.ts';
import { tailStart } from '../rules/log.ts';
import type { State } from '../rules/state.ts';

const MB = 1024 * 1024;

// The server ends a run at 51,200 events or 50 MB, and takes no signals after 10,000.
const FULL_BYTES = 4 * MB;
const CRITICAL = { events: 8_000, bytes: 20 * MB };
const MAX_CARRIED_BYTES = 1.5 * MB;

/** Whether it is time to continue as new. */
export function runIsFull(state: State): boolean {
  if (state.closing) return false;
  const { historyLength, historySize, continueAsNewSuggested } = workflowInfo();
  const full =
    continueAsNewSuggested ||
    historySize >= FULL_BYTES ||
    historyLength >= (state.policy?.eventsPerRun ?? CRITICAL.events);
  // After a compaction the workflow sheds what the model no longer reads.
  const compacted = state.context.from > Math.max(tailStart(state), state.run.firstSeq);
  // Each part of the state is bounded, but not their sum. The large parts pass, and the move waits for that.
  return (full || compacted) && jsonBytes({ ...state, log: undefined }) <= MAX_CARRIED_BYTES;
}

/** Signals can fill a run while one request to the model takes an hour. That request then makes way. */
export function runIsCritical(state: State): boolean {
  const { historyLength, historySize } = workflowInfo();
  return (historyLength >= CRITICAL.events || historySize >= CRITICAL.bytes) && runIsFull(state);
}
