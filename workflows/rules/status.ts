import type { ConversationState, ConversationStatus } from '../../contract/conversations.ts';
import { labelTags } from '../../contract/description.ts';
import { WAITING_FOR } from '../../contract/tags.ts';
import { openApprovals, staffPreviews, stillNeeded } from './approvals.ts';
import { unguardedMessages } from './guards.ts';
import { shownHandOff } from './hand-off.ts';
import type { State } from './state.ts';
import { isWaiting, waitingCalls } from './waits.ts';

const isWorking = (state: State): boolean => state.turn !== undefined || state.calls.length > 0;

const isBusy = (state: State): boolean => isWorking(state) || state.outbox.length + state.ledgerNews.length > 0;

/** When an event is next due or the hand-off expires. */
export function nextAlarm({ scheduled, handOff }: State): number | undefined {
  const times = [scheduled?.[0]?.at ?? [], handOff?.expiresAt ?? []].flat().map(Date.parse);
  return times.length > 0 ? Math.min(...times) : undefined;
}

export const isIdle = (state: State): boolean =>
  !state.closing && !isBusy(state) && state.unknownWrites.length === 0 && nextAlarm(state) === undefined;

/** An unknown write keeps a conversation open for operators, unless a parent takes it over or Temporal wants it gone. */
export function isDone(state: State): boolean {
  const mayEnd = state.unknownWrites.length === 0 || state.parent !== undefined || state.closing === 'cancelled';
  return state.closing !== undefined && !isBusy(state) && mayEnd;
}

export function statusOf(state: State): ConversationStatus {
  if (state.unknownWrites.length > 0) return 'needs_attention';
  if (state.calls.some(({ phase }) => phase.name === 'awaiting_approval')) return 'awaiting_approval';
  if (state.handOff) return 'handed_off';
  const holdsTurn = !state.turn || state.calls.some(({ background }) => !background);
  if (state.calls.length > 0 && holdsTurn && state.calls.every(isWaiting)) return 'waiting';
  return isWorking(state) ? 'working' : 'idle';
}

export function waitingFor(state: State): string[] {
  const values = new Set<string>(state.turn ? [WAITING_FOR.turn] : []);
  if (state.unknownWrites.length > 0) values.add(WAITING_FOR.settlement);
  if (state.scheduled?.length) values.add(WAITING_FOR.schedule);
  const staff = state.handOff?.to;
  if (staff) values.add(WAITING_FOR.staff).add(WAITING_FOR.staffOf(staff.role, staff.tenant));
  for (const { phase, plan } of state.calls) {
    if (phase.name === 'waiting') values.add(plan.waitsFor ? WAITING_FOR.answer : WAITING_FOR.completion);
    if (phase.name !== 'awaiting_approval') continue;
    values.add(WAITING_FOR.approval);
    for (const need of stillNeeded(phase.approval)) {
      values.add(need === 'user' ? WAITING_FOR.user : WAITING_FOR.role(need.role));
      if (need !== 'user' && need.tenant !== undefined) values.add(WAITING_FOR.central(need.role, need.tenant));
    }
  }
  return [...values, ...labelTags(state.description?.labels)].sort();
}

export function describeState(state: State): ConversationState {
  const { id, agent, user, turn, unknownWrites, usage, problem } = state;
  return {
    id,
    agent,
    user,
    ...state.description,
    forkedFrom: state.inherited?.sourceId,
    status: state.closing && !isWorking(state) ? 'closed' : statusOf(state),
    turnId: turn?.id,
    queuedMessages: state.queue.length,
    approvals: openApprovals(state),
    staffPreviews: staffPreviews(state),
    unknownWrites,
    waitingCalls: waitingCalls(state),
    scheduled: state.scheduled ?? [],
    handOff: shownHandOff(state),
    unguarded: unguardedMessages(state),
    untrusted: state.untrusted,
    usage,
    problem,
    cursor: state.log.length,
  };
}
