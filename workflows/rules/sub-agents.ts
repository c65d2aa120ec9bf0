// What passes between a conversation and its sub-agents. An unknown write has one owner, the conversation at the top.

import { isRecord } from '../../contract/content.ts';
import type { ConversationInput, ConversationOutput, Inheritance } from '../../contract/conversations.ts';
import { joinUntrusted } from '../../contract/policy.ts';
import { say } from '../../contract/sentences.ts';
import { readSealedToken } from '../../contract/signal-input.ts';
import { cut } from '../../contract/sizes.ts';
import { tag } from '../../contract/tags.ts';
import type { UnknownWrite } from '../../contract/writes.ts';
import { isHeld } from './approvals.ts';
import { type Answer, answerWith, type Call, inPhase, ofCall, type PhaseOf } from './call.ts';
import { charge, shareOfBudget } from './caps.ts';
import { reportTurnId } from './completion.ts';
import { releaseApproved } from './decisions.ts';
import { denialsOf, keepDenials } from './denials.ts';
import { stopAfterUnfinished } from './order.ts';
import { dollarLimitsOf } from './replies.ts';
import { isSteered, type Moment, type State } from './state.ts';
import { makeWay } from './steering.ts';
import { addUnknownWrite, blockers } from './unknown-writes.ts';
import { userRemarks } from './user-remarks.ts';

export type Delegated = PhaseOf<'delegated'>;

/** The `handover` signal. */
type Handover = UnknownWrite & { untrusted?: string[] };

const ANSWER_CHARACTERS = 20_000;

export const inheritance = (state: State, call: Call): Inheritance => ({
  blockers: blockers(state),
  takenOver: inPhase(call, 'delegated')?.takenOver.map(({ id }) => id) ?? [],
  detachedAt: inPhase(call, 'delegated')?.detachedAt,
  sealedToken: state.sealedToken,
  userSaid: call.hearsUser || state.parent ? userRemarks(state) : undefined,
  held: isHeld(state, call) || undefined,
});

export const tagOf = (given: Inheritance): string => tag(JSON.stringify(given));

/** A write is let go by the very signal that brings the parent's block for it, so it is never unblocked in between. */
export function inherit(moment: Moment, payload: unknown): void {
  const { state } = moment;
  if (!state.parent || !isRecord(payload) || !Array.isArray(payload.blockers)) return;
  const takenOver = [payload.takenOver].flat();
  state.parent.blockers = payload.blockers.filter(isRecord) as Inheritance['blockers'];
  state.unknownWrites = state.unknownWrites.filter(({ id }) => !takenOver.includes(id));
  if (typeof payload.detachedAt === 'number') state.parent.detachedAt = payload.detachedAt;
  state.sealedToken = readSealedToken(payload.sealedToken);
  const { userSaid, held } = payload;
  state.parent.userSaid = Array.isArray(userSaid) ? (userSaid.filter(isRecord) as never) : undefined;
  const wasHeld = state.parent.held;
  state.parent.held = held === true || undefined;
  if (wasHeld) releaseApproved(moment);
}

/** The same write can come by signal, again from the sub-agent's next run, and in its result. */
function takeOver(moment: Moment, call: Call, { untrusted, ...write }: Handover): void {
  const takenOver = inPhase(call, 'delegated')?.takenOver;
  if (!takenOver || takenOver.some(({ id }) => id === write.id)) return;
  // The write's arguments are the sub-agent's words.
  moment.state.untrusted = joinUntrusted(moment.state.untrusted, untrusted);
  takenOver.push({ id: write.id, tool: write.tool });
  addUnknownWrite(moment, { ...write, turnId: reportTurnId(call) ?? call.turnId });
}

const callOfChild = (state: State, id: unknown): Call | undefined =>
  state.calls.find((call) => id !== undefined && inPhase(call, 'delegated')?.childId === id);

export function receiveEnd({ state, now }: Moment, childId: unknown): void {
  const phase = callOfChild(state, childId)?.phase;
  if (phase?.name !== 'delegated') return;
  phase.mayHaveEnded = true;
  phase.endingAt = now;
}

export function detach({ state, now }: Moment, call: Call, phase: Delegated): Inheritance {
  phase.detachedAt ??= now;
  return inheritance(state, call);
}

export function takeDetachment(phase: Delegated, given: Inheritance, wasDelivered: boolean): void {
  phase.told = tagOf(given);
  phase.mayHaveEnded ||= !wasDelivered;
}

export function beginCheck(phase: Delegated): void {
  phase.mayHaveEnded = false;
}

export function receiveHandover(moment: Moment, payload: unknown): void {
  if (!isRecord(payload) || typeof payload.id !== 'string' || typeof payload.tool !== 'string') return;
  const call = callOfChild(moment.state, payload.conversationId);
  if (call) takeOver(moment, call, payload as unknown as Handover);
}

/** Among the turn's writes, a task that was left partly done. Its own fingerprint would count a repeat as a success. */
const partlyDone = ({ plan }: Call): string => `partly:${plan.fingerprint}`;

const depthLeft = ({ policy, parent }: State): number => Math.min(policy?.depth ?? 0, parent?.depth ?? Infinity);

/** Answers the call at once, and says so, if its sub-agent must not be started. */
export function refuseDelegation(state: State, call: Call): boolean {
  const earlier = state.turn?.written.find(({ fingerprint }) => fingerprint === partlyDone(call));
  if (depthLeft(state) < 1) answerWith(call, { outcome: 'rejected', content: say.tooDeep(call.tool) });
  else if (earlier)
    answerWith(call, { outcome: 'not_run', content: say.subAgentTaskRepeated(call.tool, earlier.callId) });
  return call.phase.name === 'answered';
}

export function beginDelegation(state: State, call: Call, phase: Delegated, uuid: string) {
  const { id, user, parent, calls } = state;
  const budget = shareOfBudget(state, calls.filter((other) => other.plan.subAgent).length);
  const [rootId, seed] = [parent?.rootId ?? id, `${call.seed}/${call.plan.fingerprint}`];
  const origin = { call: { ...ofCall(call), idempotencyKey: call.plan.idempotencyKey }, denials: denialsOf(state) };
  const guardedBy = state.policy?.guards ? [...(parent?.guardedBy ?? []), state.agent] : parent?.guardedBy;
  const policy = { untrusted: call.plan.afterUntrusted, guardedBy, dollarLimits: dollarLimitsOf(state) };
  const input: ConversationInput = {
    agent: call.plan.subAgent ?? call.tool,
    user,
    question: { messageId: 'task', content: phase.task, traceparent: call.traceparent },
    parent: {
      ...inheritance(state, call),
      id,
      rootId,
      depth: depthLeft(state) - 1,
      budget,
      seed,
      ...origin,
      ...policy,
    },
  };
  phase.childId = `${id}/${call.tool}-${uuid.slice(0, 8)}`;
  return { workflowId: phase.childId, input };
}

export function takeChildStart(moment: Moment, call: Call): void {
  call.attempts = 1;
  if (isSteered(moment.state)) makeWay(moment);
}

export function takeChildFailure(call: Call): void {
  if (call.plan.effect !== 'read') call.doubt = { cause: 'error', settledAt: 0 };
  answerWith(call, { outcome: 'unavailable', content: say.unavailable(call.tool) });
}

export function takeOutput(moment: Moment, call: Call, phase: Delegated, output: ConversationOutput): Answer {
  const { state } = moment;
  const { result, spend, denials = [] } = output;
  const turn = call.background ? undefined : state.turn;
  charge(state, turn, result?.usage, { ...spend, rounds: 0 });
  keepDenials(state, denials);
  if (turn) turn.signInRequired ??= result?.signInRequired;
  for (const write of result?.unknownWrites ?? []) takeOver(moment, call, write);
  const unknown = phase.takenOver.map(({ tool }) => tool);
  if (unknown.length + denials.length > 0) stopAfterUnfinished(state, call);
  const note = unknown.length > 0 ? say.subAgentUnknownWrites(unknown) : undefined;
  // Plain output is passed on as parsed, without whatever else the model wrote around it. An unknown write's arguments
  // reach the parent's model in summaries.
  const isClean = output.untrusted && output.plainOutput && result?.status === 'answered' && unknown.length === 0;
  const read = isClean ? undefined : output.untrusted;
  const whole = isClean ? JSON.stringify(result.output ?? null) : (result?.text ?? '');
  const text =
    whole.length > ANSWER_CHARACTERS
      ? `${cut(whole, ANSWER_CHARACTERS)}\n\n${say.resultCut(ANSWER_CHARACTERS, whole.length)}`
      : whole;
  if (result?.status === 'answered') return { outcome: 'ok', content: text, note, read };
  const content = say.subAgentStopped(call.tool, result?.reason ?? 'closed', text);
  if (call.plan.effect === 'read' || spend.calls === 0) return { outcome: 'error', content, note, read };
  turn?.written.push({ fingerprint: partlyDone(call), callId: call.id, at: state.log.length });
  return { outcome: 'error', content: `${content}\n\n${say.subAgentMayHaveWritten(call.tool)}`, note, read };
}

/** When a sub-agent ends, its parent answers for its unknown writes. */
export function leaveWritesToParent(state: State): void {
  if (!state.parent || state.closing === 'cancelled') return;
  if (state.result) state.result = { ...state.result, unknownWrites: state.unknownWrites };
  state.unknownWrites = [];
}
