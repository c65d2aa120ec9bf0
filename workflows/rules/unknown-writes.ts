import { scopedId } from '../../contract/names.ts';
import { say } from '../../contract/sentences.ts';
import type { Blocker, SettlementResult, UnknownWrite } from '../../contract/writes.ts';
import { record } from './journal.ts';
import { post } from './outbox.ts';
import { type Call, remember, type State } from './state.ts';
import { readSettlement } from './typed-input.ts';

export function addUnknownWrite(state: State, facts: Omit<UnknownWrite, 'id' | 'conversationId' | 'since'>): void {
  const now = Date.now();
  // The time sets this id apart from one that a reset's abandoned branch used, whose settlement is applied again.
  const id = scopedId(state.id, `w${state.log.length}.${now.toString(36)}`);
  const write: UnknownWrite = { ...facts, id, conversationId: state.id, since: new Date(now).toISOString() };
  state.unknownWrites.push(write);
  record(state, { type: 'write_unknown', turnId: write.turnId, write });
  // A sub-agent hands the write to its parent, whose id for it is the one that operators need.
  if (!state.parent) post(state, { type: 'write_unknown', write });
}

export const blockers = (state: State): Blocker[] => [
  ...state.unknownWrites.map(({ tool, key }) => ({ tool, key })),
  ...(state.parent?.blockers ?? []),
];

/** A business key narrows the block to one record, but only when both sides have one. */
export const isBlocked = (state: State, { tool, plan }: Call): boolean =>
  blockers(state).some((one) => one.tool === tool && (!one.key || !plan.key || one.key === plan.key));

function settle(state: State, payload: ReturnType<typeof readSettlement>): Omit<SettlementResult, 'settlementId'> {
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
  if (state.turn && outcome === 'not_applied') {
    state.turn.written = state.turn.written.filter(({ callId }) => callId !== write.callId);
  }
  state.remarks.push(say.settled(write.tool, write.callId, outcome === 'applied', note));
  state.activeAt = Date.now();
  remember(state.settled, { id: writeId, outcome });
  return { status: 'recorded' };
}

export function receiveSettlement(state: State, payload: unknown): void {
  const read = readSettlement(payload);
  const settlement = 'value' in read ? read.value : read.given;
  const settlementId = settlement.settlementId ?? `signal-${state.log.length}`;
  if (state.handled.includes(settlementId)) return;
  const result = { ...settle(state, read), settlementId };
  if (result.status === 'recorded') remember(state.handled, settlementId);
  record(state, { type: 'settlement', settlement, result });
}
