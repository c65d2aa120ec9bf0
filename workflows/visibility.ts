import { setCurrentDetails, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import { startOptions } from '../contract/conversations.ts';
import type { State } from './rules/state.ts';
import { statusOf, waitingFor } from './rules/status.ts';
import { currentDetails } from './rules/story.ts';
import { until } from './waiting.ts';

function changedAttributes(state: State, wanted: Record<string, string[]>): [string, string[]][] {
  const current = workflowInfo().searchAttributes;
  const all = { ...wanted, SteadyhandStatus: [statusOf(state)], SteadyhandWaitingFor: waitingFor(state) };
  return Object.entries(all).filter(([name, values]) => values.join() !== (current[name] ?? []).join());
}

/** Brings the search attributes up to date. Clients that wait for a turn also wake on this event. */
export function publish(state: State): void {
  const changed = changedAttributes(state, startOptions(state).searchAttributes);
  setCurrentDetails(currentDetails(state));
  if (changed.length > 0) upsertSearchAttributes(Object.fromEntries(changed));
}

export async function keepPublishing(state: State): Promise<never> {
  for (;;) {
    publish(state);
    await until(() => changedAttributes(state, {}).length > 0);
  }
}

/** The details are answered by a query, so they add nothing to the history. Like the logbook, this costs no promises. */
export function keepTellingStory(state: State): Promise<never> {
  let told: { length: number; problem: unknown } | undefined;
  return until(() => {
    const { problem, log } = state;
    if (told?.length !== log.length || told.problem !== problem) setCurrentDetails(currentDetails(state));
    told = { length: log.length, problem };
    return false;
  }) as Promise<never>;
}
