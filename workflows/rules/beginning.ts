import type { Beginning, GuardedHistory, SourceNews } from '../../contract/beginning.ts';
import type { ConversationInput } from '../../contract/conversations.ts';
import { joinUntrusted } from '../../contract/policy.ts';
import { describe } from './description.ts';
import { record } from './log.ts';
import type { Moment, State, Turn } from './state.ts';

/** Puts an imported or copied history ahead of a log that is still empty. */
function takeBeginning(state: State, beginning: Beginning): void {
  const { sealed, contextFrom, hasSetup, untrusted, ...inherited } = beginning;
  state.log = { sealed, tail: [], length: inherited.length };
  state.context = { from: contextFrom };
  state.needsSetup = !hasSetup;
  state.hasSegments = true;
  state.untrusted = joinUntrusted(state.untrusted, untrusted);
  state.inherited = inherited;
}

export function takeStart(moment: Moment, { beginning, description }: ConversationInput): void {
  if (beginning) takeBeginning(moment.state, beginning);
  if (description) describe(moment, description);
}

/** Takes a worker's word on the imported tools. Guards that a later deploy adds see only what comes after it. */
export function admitHistory(state: State, turn: Turn | undefined, untrusted: string[] | undefined): void {
  const { inherited, policy } = state;
  if (!inherited) return;
  state.untrusted = joinUntrusted(state.untrusted, untrusted);
  inherited.tools = undefined;
  if (turn && !policy?.guards?.some((point) => point === 'message' || point === 'result')) inherited.unguarded = false;
}

/** What a turn must do about the conversation's beginning before it asks the model. */
export function stepForBeginning({ inherited }: State, turn: Turn): 'guard_history' | 'check_source' | undefined {
  if (!inherited || turn.interrupted) return undefined;
  if (inherited.unguarded) return 'guard_history';
  return inherited.blockers?.length && !turn.sourceChecked ? 'check_source' : undefined;
}

export function takeGuardedHistory(moment: Moment, guarded: GuardedHistory | undefined): void {
  const { state } = moment;
  if (state.inherited) state.inherited.unguarded = false;
  if (!guarded) return;
  const { sealed, ...changes } = guarded;
  state.log.sealed = sealed;
  record(moment, { type: 'history_guarded', ...changes });
}

/** Without news the source could not be read, and every block stands. */
export function takeSourceNews(state: State, turn: Turn, news: SourceNews | undefined): void {
  turn.sourceChecked = true;
  if (!news || !state.inherited) return;
  state.inherited.blockers = news.blockers;
  state.remarks.push(...news.remarks);
}
