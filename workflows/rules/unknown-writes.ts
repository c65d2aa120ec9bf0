import { scopedId } from '../../contract/names.ts';
import { say } from '../../contract/sentences.ts';
import { readSettlement } from '../../contract/signal-input.ts';
import type { Blocker, SettlementResult, UnknownWrite } from '../../contract/writes.ts';
import type { Call } from './call.ts';
import { settleHolds } from './holds.ts';
import { record } from './log.ts';
import { post } from './outbox.ts';
import { type Moment, remember, type State } from './state.ts';

export function addUnknownWrite(moment: Moment, facts: Omit<UnknownWrite, 'id' | 'conversationId' | 'since'>): void {
  const { state, now } = moment;
  // The time sets this id apart from one that a reset's abandoned branch used, whose settlement is applied again.
  const id = scopedId(state.id, `w${state.log.length}.${now.toString(36)}`);
  const write: UnknownWrite = { ...facts, id, conversationId: state.id, since: new Date(now).toISOString() };
  state.unknownWrites.push(write);
  record(moment, { type: 'write_unknown', turnId: write.turnId, write });
  // A sub-agent hands the write to its parent, whose id for it is the one that operators need.
  if (!state.parent) post(moment, { type: 'write_unknown', write });
}

export const blockers = (state: State): Blocker[] => [
  ...[...state.unknownWrites, ...(state.inherited?.blockers ?? [])].map(({ tool, key }) => ({ tool, key })),
  ...(state.parent?.blockers ?? []),
];

/** A business key narrows the block to one record, but only when both sides have one. */
export const isBlocked = (state: State, { tool, plan }: Call): boolean =>
  blockers(state).some((one) => one.tool === tool && (!one.key || !plan.key || one.key === plan.key));

function settle(moment: Moment, payload: ReturnType<typeof readSettlement>): Omit<SettlementResult, 'settlementId'> {
  const { state } = moment;
  if ('problem' in payload) return { status: 'invalid', detail: payload.problem };
  const { writeId, outcome, note } = payload.value;
  const write = state.unknownWrites.find(({ id }) => id === writeId);
  if (!write) {
    const earlier = state.settled.find(({ id }) => id === writeId);
    return earlier
      ? { status: 'already_settled', detail: `It was already settled as ${earlier.outcome}.` }
      : { status: 'not_found', detail: 'This conversation has no such unknown write.' };
  }
  state.unknownWrites = state.unknownWrites.filter((other) => other !== write);
  settleHolds(state, write.holds, outcome === 'applied');
  if (state.turn && outcome === 'not_applied') {
    state.turn.written = state.turn.written.filter(({ callId }) => callId !== write.callId);
  }
  state.remarks.push(say.settled(write.tool, write.callId, outcome === 'applied', note));
  state.activeAt = moment.now;
  remember(state.settled, { id: writeId, outcome });
  return { status: 'recorded' };
}

export function receiveSettlement(moment: Moment, payload: unknown): void {
  const { state } = moment;
  const read = readSettlement(payload);
  const settlement = 'value' in read ? read.value : read.given;
  const settlementId = settlement.settlementId ?? `signal-${state.log.length}`;
  if (state.handled.includes(settlementId)) return;
  const result = { ...settle(moment, read), settlementId };
  if (result.status === 'recorded') remember(state.handled, settlementId);
  record(moment, { type: 'settlement', settlement, result });
}
