import type { GuardedMessage, GuardedResult } from '../../contract/activities.ts';
import type { PolicyRule } from '../../contract/policy.ts';
import { say } from '../../contract/sentences.ts';
import type { Ending } from '../../contract/turns.ts';
import { type Answer, answerWith, type Call } from './call.ts';
import { record } from './log.ts';
import type { Moment, State, Turn } from './state.ts';

/** The user reads `text` as the answer. */
export function blockTurn(turn: Turn, rule: PolicyRule, text: string): Ending {
  turn.text = text;
  return {
    status: 'refused',
    reason: 'guard',
    detail: `The guard ${JSON.stringify(rule.name ?? '')} blocked it.`,
    rule,
  };
}

/** The oldest message that the guards have yet to see. One whose turn was interrupted is still read by the model later. */
export const messageToGuard = ({ policy, unguarded }: State) =>
  policy?.guards?.includes('message') ? unguarded[0] : undefined;

/** Until the conversation has opened, nobody knows whether it has guards. */
export function unguardedMessages({ policy, unguarded, queue }: State): string[] | undefined {
  if (policy && !policy.guards?.includes('message')) return undefined;
  const queued = queue.filter(({ messageAt }) => messageAt !== undefined);
  const ids = [...unguarded.map(({ turnId }) => turnId), ...queued.map(({ id }) => id)];
  return ids.length > 0 ? ids : undefined;
}

/** Without a verdict the guards could not be run, which blocks. Returns the ending if that was this turn's message. */
export function takeMessageVerdict(moment: Moment, turn: Turn, verdict?: GuardedMessage): Ending | undefined {
  const { turnId = '' } = moment.state.unguarded.shift() ?? {};
  const { rule, blocked, content } = verdict ?? { rule: { kind: 'guard' }, blocked: say.guardFailedForUser };
  if (!rule) return undefined;
  const late = turnId !== turn.id && !turn.joined?.includes(turnId) && { late: true };
  record(moment, { type: 'message_guarded', turnId, rule, ...(content !== undefined && { content }), ...late });
  return blocked !== undefined && !late ? blockTurn(turn, rule, blocked) : undefined;
}

/** A sub-agent's answer comes from a workflow, so the guards on results have not seen it. */
export function takeSubAgentAnswer({ policy, parent }: State, call: Call, answer: Answer): void {
  const isGuarded = policy?.guards?.includes('result') || parent?.guardedBy !== undefined;
  call.phase = { name: isGuarded ? 'guarding_result' : 'answered', answer };
}

export function takeResultVerdict(call: Call, answer: Answer, verdict?: GuardedResult): void {
  const withheld = { content: say.resultWithheld(call.tool, say.guardFailed), rule: { kind: 'guard' } } as const;
  answerWith(call, { ...answer, ...(verdict ?? withheld) });
}
