// What passes between a conversation and its sub-agents. An unknown write has one owner, the conversation at the top.
import { isRecord } from '../../contract/content.ts';
import type { Inheritance } from '../../contract/conversations.ts';
import type { UnknownWrite } from '../../contract/writes.ts';
import { reportTurnId } from './completion.ts';
import type { Call, State } from './state.ts';
import { readSealedToken } from './typed-input.ts';
import { addUnknownWrite, blockers } from './unknown-writes.ts';

export const inheritance = (state: State, { child }: Call): Inheritance => ({
  blockers: blockers(state),
  takenOver: child?.takenOver.map(({ id }) => id) ?? [],
  sealedToken: state.sealedToken,
});

/** A write is let go by the very signal that brings the parent's block for it, so it is never unblocked in between. */
export function inherit(state: State, payload: unknown): void {
  if (!state.parent || !isRecord(payload) || !Array.isArray(payload.blockers)) return;
  const takenOver = [payload.takenOver].flat();
  state.parent.blockers = payload.blockers.filter(isRecord) as Inheritance['blockers'];
  state.unknownWrites = state.unknownWrites.filter(({ id }) => !takenOver.includes(id));
  state.sealedToken = readSealedToken(payload.sealedToken);
}

/** The same write can come by signal, again from the sub-agent's next run, and in its result. */
export function takeOver(state: State, call: Call, write: UnknownWrite): void {
  if (!call.child || call.child.takenOver.some(({ id }) => id === write.id)) return;
  call.child.takenOver.push({ id: write.id, tool: write.tool });
  addUnknownWrite(state, { ...write, turnId: reportTurnId(call) ?? call.turnId });
}

export function receiveHandover(state: State, payload: unknown): void {
  if (!isRecord(payload) || typeof payload.id !== 'string' || typeof payload.tool !== 'string') return;
  const call = state.calls.find(({ child }) => child !== undefined && child.id === payload.conversationId);
  if (call) takeOver(state, call, payload as unknown as UnknownWrite);
}
