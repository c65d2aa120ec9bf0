import type { Ending } from '../contract/turns.ts';
import { startCalls } from './call.ts';
import { askModel, compact } from './model-step.ts';
import { open } from './opening.ts';
import { checkForReset } from './reset.ts';
import { capReached } from './rules/caps.ts';
import { limitReached, takeReply, takeSetback } from './rules/replies.ts';
import type { Turn } from './rules/state.ts';
import { foregroundCalls } from './rules/turns.ts';
import type { Conversation } from './steps.ts';
import { until } from './waiting.ts';

/** The agent loop. It keeps nothing outside the state, so a new run enters it at the top and carries on. */
export async function runTurn(conversation: Conversation, turn: Turn): Promise<Ending> {
  const { state } = conversation;
  if (!turn.opened && !turn.interrupted) {
    await open(conversation);
    if (state.problem) return { status: 'failed', ...state.problem };
    turn.opened = true;
  }

  for (;;) {
    startCalls(conversation);
    await until(() => foregroundCalls(state).length === 0);
    if (turn.interrupted) {
      await checkForReset(conversation);
      return { status: 'interrupted', reason: turn.interrupted };
    }

    // A turn that has done some work gets a last request, to sum it up. One that has done none costs nothing more.
    turn.cap ??= capReached(state, turn, ['tokens', 'dollars']);
    if (turn.cap && turn.spend.tokens === 0 && turn.spend.rounds === 0) return limitReached(turn.cap);

    let ending: Ending | undefined;
    if (turn.contextFull) {
      ending = await compact(conversation, turn);
    } else {
      const outcome = await askModel(conversation, turn);
      if (outcome)
        ending = outcome.kind === 'reply' ? takeReply(state, turn, outcome) : takeSetback(state, turn, outcome);
    }
    if (ending) return ending;
  }
}
