import type { Compacted, CompactionInput, NoDollarsLeft } from '../../contract/activities.ts';
import type { Ending } from '../../contract/turns.ts';
import type { Usage } from '../../contract/usage.ts';
import { charge } from './caps.ts';
import { cursor, record } from './log.ts';
import { outstanding } from './outstanding.ts';
import { budgetOf, dollarLimitsOf, outOfDollars } from './replies.ts';
import { type Moment, type State, subjectOf, type Turn } from './state.ts';

const MAX_COMPACTIONS = 6;

export type CompactionOutcome = (Compacted | NoDollarsLeft) & { usage?: Usage };

const contextFull = (why: string): Ending => ({
  status: 'failed',
  reason: 'context_full',
  detail: `The context is full. ${why}`,
});

export const mayCompact = ({ setbacks }: Turn): boolean =>
  !setbacks.nothingToCompact && setbacks.compactions < MAX_COMPACTIONS;

export const compactionInput = (state: State, turn: Turn): CompactionInput => ({
  ...subjectOf(state, turn.traceparent),
  dollarLimits: dollarLimitsOf(state),
  cursor: cursor(state),
  required: turn.contextFull?.certain || undefined,
  budget: budgetOf(state, turn),
  outstanding: outstanding(state),
});

/** Takes what came of making room: a summary, a failure, or nothing if it was cancelled. May end the turn. */
export function takeCompaction(moment: Moment, turn: Turn, result?: CompactionOutcome): Ending | undefined {
  const { state } = moment;
  const { setbacks, contextFull: { certain } = {} } = turn;
  turn.contextFull = undefined;
  if (setbacks.lastResort) return contextFull('Shorten the system prompt and the tools, or lower maxTokens.');
  if (result?.usage) charge(state, turn, result.usage);
  if (result?.kind === 'no_dollars_left') return outOfDollars(result);
  if (result?.kind === 'failed') {
    turn.compactionFailed = true;
    if (certain) return contextFull(`It could not be summarized: ${result.detail}`);
  } else if (result?.kind === 'nothing_to_compact') {
    Object.assign(setbacks, { nothingToCompact: true, lastResort: certain });
  } else if (result) {
    const { kind: type, usage: _usage, contextFrom, ...compaction } = result;
    record(moment, { type, ...compaction });
    state.context = { ...state.context, from: contextFrom, base: undefined };
    setbacks.compactions++;
  }
  return undefined;
}
