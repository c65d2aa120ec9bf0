import type { Ending } from '../../contract/turns.ts';
import { startCalls } from '../call/call.ts';
import { checkSource, guardHistory } from '../conversation/beginning.ts';
import { guardMessage } from '../conversation/guards.ts';
import { open } from '../conversation/opening.ts';
import { checkForReset } from '../conversation/reset.ts';
import { type Conversation, momentOf } from '../conversation/steps.ts';
import { nextTurnStep } from '../rules/next-step.ts';
import { takeOutcome } from '../rules/replies.ts';
import type { Turn } from '../rules/state.ts';
import { joinTurn } from '../rules/steering.ts';
import { continueTurn, endRound, foregroundCalls } from '../rules/turns.ts';
import { until } from '../sdk/until.ts';
import { askModel, compact } from './model.ts';

/** The agent loop. It keeps nothing outside the state, so a new run enters it at the top and carries on. */
export async function runTurn(conversation: Conversation, turn: Turn): Promise<Ending> {
  const { state } = conversation;
  for (;;) {
    const step = nextTurnStep(state, turn);
    switch (step.kind) {
      case 'open':
        await open(conversation);
        continueTurn(turn, state.problem && { status: 'failed', ...state.problem });
        break;
      case 'guard_message':
        continueTurn(turn, await guardMessage(conversation, turn));
        break;
      case 'guard_history':
        continueTurn(turn, await guardHistory(conversation, turn));
        break;
      case 'check_source':
        await checkSource(conversation, turn);
        break;
      case 'await_calls':
        startCalls(conversation);
        // The next calls must find in their budgets what these have left.
        await until(() => foregroundCalls(state).length + state.ledgerNews.length === 0);
        endRound(state, turn);
        break;
      case 'take_steering':
        joinTurn(momentOf(state), turn);
        break;
      case 'compact':
        continueTurn(turn, await compact(conversation, turn));
        break;
      case 'ask_model': {
        const outcome = await askModel(conversation, turn);
        continueTurn(turn, takeOutcome(momentOf(state), turn, outcome));
        break;
      }
      case 'stop':
        await checkForReset(conversation);
        return step.ending;
      case 'finish':
        return step.ending;
    }
  }
}
