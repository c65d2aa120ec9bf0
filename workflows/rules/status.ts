import { unmetNeeds } from '../../contract/approvals.ts';
import type { ConversationState, ConversationStatus } from '../../contract/conversations.ts';
import { WAITING_FOR } from '../../contract/tags.ts';
import { openApprovals } from './approvals.ts';
import type { State } from './state.ts';

export const isWorking = (state: State): boolean => state.turn !== undefined || state.calls.length > 0;

export function statusOf(state: State): ConversationStatus {
  if (state.unknownWrites.length > 0) return 'needs_attention';
  if (state.calls.some((call) => call.waiting)) return 'awaiting_approval';
  return isWorking(state) ? 'working' : 'idle';
}

export function waitingFor(state: State): string[] {
  const values = new Set<string>(state.turn ? [WAITING_FOR.turn] : []);
  if (state.unknownWrites.length > 0) values.add(WAITING_FOR.settlement);
  for (const { waiting } of state.calls) {
    if (!waiting) continue;
    const { needs, votes, requester } = waiting.approval;
    values.add(WAITING_FOR.approval);
    for (const need of unmetNeeds(
      needs,
      votes.map((vote) => vote.approver),
      requester,
    )) {
      values.add(need === 'user' ? WAITING_FOR.user : WAITING_FOR.role(need.role));
    }
  }
  return [...values].sort();
}

export function describeState(state: State): ConversationState {
  const { id, agent, user, turn, unknownWrites, usage, problem } = state;
  return {
    id,
    agent,
    user,
    status: state.closing && !isWorking(state) ? 'closed' : statusOf(state),
    turnId: turn?.id,
    queuedMessages: state.queue.length,
    approvals: openApprovals(state),
    unknownWrites,
    usage,
    problem,
    cursor: state.log.length,
  };
}
