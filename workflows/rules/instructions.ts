import { say } from '../../contract/sentences.ts';
import type { Instruction } from '../../contract/waking.ts';
import { hasBackground } from './background.ts';
import type { Answer, Call } from './call.ts';
import { beginHandOff } from './hand-off.ts';
import { scheduleFollowUp } from './news.ts';
import type { Moment } from './state.ts';
import { withdrawForModel } from './withdrawals.ts';

/** Does what one of the runtime's own tools asks, and gives the call's answer. */
export function follow(moment: Moment, call: Call, instruction: Instruction): Answer {
  const { state } = moment;
  if (call.stopped) return { outcome: 'not_run', content: say.interrupted(call.tool) };
  if (instruction.type === 'withdraw') return withdrawForModel(moment, instruction.callId);
  if (!hasBackground(state)) return { outcome: 'rejected', content: say.endsAfterAnswer(call.tool) };
  if (instruction.type === 'follow_up') return scheduleFollowUp(moment, call, instruction);
  if (!state.handOff) beginHandOff(moment, instruction, 'model');
  if (state.turn) state.turn.handsOff = true;
  return { outcome: 'ok', content: say.handingOff };
}
