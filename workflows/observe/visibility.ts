import { setCurrentDetails, upsertMemo, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import { startOptions } from '../../contract/conversations.ts';
import { DESCRIPTION_MEMO, type Description, sameDescription } from '../../contract/description.ts';
import type { State } from '../rules/state.ts';
import { statusOf, waitingFor } from '../rules/status.ts';
import { afterEveryChange, until } from '../sdk/until.ts';
import { currentDetails } from './current-details.ts';

function changedAttributes(state: State, wanted: Record<string, string[]>): [string, string[]][] {
  const current = workflowInfo().searchAttributes;
  const all = { ...wanted, SteadyhandStatus: [statusOf(state)], SteadyhandWaitingFor: waitingFor(state) };
  return Object.entries(all).filter(([name, values]) => values.join() !== (current[name] ?? []).join());
}

const memoIsBehind = ({ description }: State): boolean =>
  description !== undefined && !sameDescription(description, workflowInfo().memo?.[DESCRIPTION_MEMO] as Description);

/** Brings the search attributes and the memo up to date. Clients that wait for a turn also wake on this event. */
export function publish(state: State): void {
  const changed = changedAttributes(state, startOptions(state).searchAttributes);
  setCurrentDetails(currentDetails(state));
  if (memoIsBehind(state)) upsertMemo({ [DESCRIPTION_MEMO]: state.description });
  if (changed.length > 0) upsertSearchAttributes(Object.fromEntries(changed));
}

export async function syncSearchAttributes(state: State): Promise<never> {
  for (;;) {
    publish(state);
    await until(() => changedAttributes(state, {}).length > 0 || memoIsBehind(state));
  }
}

/** The details are answered by a query, so they add nothing to the history. */
export function syncCurrentDetails(state: State): Promise<never> {
  let shown: { length: number; problem: unknown } | undefined;
  return afterEveryChange(() => {
    const { problem, log } = state;
    if (shown?.length !== log.length || shown.problem !== problem) setCurrentDetails(currentDetails(state));
    shown = { length: log.length, problem };
  });
}
