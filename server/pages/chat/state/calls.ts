import type { CallOutcome } from '../../../../contract/log.ts';
import {
  type Asked,
  type CallItem,
  type ChatEvent,
  change,
  type EventOf,
  type Item,
  type QuestionItem,
  type ShownApproval,
} from './items.ts';

const callKey = (callId: string) => `call:${callId}`;

const newCall = ({ callId, turnId, tool }: { callId: string; turnId: string; tool: string }, at: string): CallItem => ({
  kind: 'call',
  key: callKey(callId),
  at,
  turnId,
  tool,
  state: 'requested',
  writeIds: [],
});

/** Of an approval's votes, a front end gets only the user's own. */
const askedOf = (approval: ShownApproval, stillShown?: ShownApproval): Asked => ({
  approval,
  shown: approval.needs.includes('user') ? approval : stillShown,
  isConfirmed: approval.votes.length > 0,
});

/** A call keeps one card. When it asks again, that moves to the end, where the user is looking. */
function ask(items: Item[], { approval, at }: EventOf<'approval_requested'>): Item[] {
  const earlier = items.findLast((item) => item.key === callKey(approval.callId));
  const call = earlier?.kind === 'call' ? earlier : newCall(approval, at);
  const isChanged = call.asked?.outcome === 'replaced';
  const stillShown = isChanged ? undefined : call.asked?.shown;
  const asked = { ...askedOf(approval, stillShown), isChanged };
  if (earlier && !call.asked) return change<CallItem>(items, call.key, () => ({ asked }));
  return [...items.filter((item) => item !== earlier), { ...call, at, state: 'requested', asked }];
}

function changeAsked(items: Item[], approvalId: string, patch: (asked: Asked) => Partial<Asked>): Item[] {
  const call = items.findLast((item) => item.kind === 'call' && item.asked?.approval.id === approvalId);
  return change<CallItem>(items, call?.key ?? '', ({ asked }) => ({ asked: asked && { ...asked, ...patch(asked) } }));
}

function vote(asked: Asked, { verdict, own, edited }: EventOf<'approval_voted'>): Partial<Asked> {
  if (verdict === 'deny') return { deniedBy: own ? 'user' : 'staff' };
  // An edit makes the earlier votes void, and the preview untrue.
  return edited ? { isConfirmed: own, shown: undefined, isChanged: true } : { isConfirmed: own || asked.isConfirmed };
}

function wait(items: Item[], { call, callId, at, inherited }: EventOf<'call_waiting'>): Item[] {
  const key = callKey(callId);
  if (call.kind !== 'question') return change<CallItem>(items, key, () => ({ state: 'waiting' }));
  // A fork copies the question, which only its source can answer.
  return [...items.filter((item) => item.key !== key), { kind: 'question', key, at, call, isOver: inherited }];
}

function finish(items: Item[], { callId, outcome, result, rule, isAnswer }: EventOf<'call_finished'>): Item[] {
  return change<CallItem | QuestionItem>(items, callKey(callId), ({ kind }) =>
    kind === 'question'
      ? { isOver: true, answer: isAnswer ? result : undefined }
      : { state: outcome as CallOutcome, result, rule, progress: undefined },
  );
}

/** A sub-agent's unknown write is taken over by its parent, which has no item for that call yet. */
function doubt(items: Item[], { write, at }: EventOf<'write_unknown'>): Item[] {
  const changed = change<CallItem>(items, callKey(write.callId), ({ writeIds }) => ({
    writeIds: [...writeIds, write.id],
  }));
  return changed === items ? [...items, { ...newCall(write, at), state: 'unknown', writeIds: [write.id] }] : changed;
}

/** Follows the calls of one conversation or sub-agent. Other events change nothing. */
export function advanceCalls(items: Item[], event: ChatEvent): Item[] {
  const changeCall = (callId: string, patch: (call: CallItem) => Partial<CallItem>) =>
    change<CallItem>(items, callKey(callId), patch);
  switch (event.type) {
    case 'call_requested':
      return [...items, { ...newCall(event, event.at), input: event.input, isCopy: event.inherited }];
    case 'call_started':
      return changeCall(event.callId, () => ({ state: 'running', input: event.input, bySubAgent: event.bySubAgent }));
    case 'call_retried':
      return changeCall(event.callId, () => ({ state: 'retrying' }));
    case 'call_progress':
      return changeCall(event.callId, () => ({ progress: event.text }));
    case 'call_waiting':
      return wait(items, event);
    case 'call_deferred':
      return changeCall(event.callId, ({ asked }) => ({
        asked: asked && { ...asked, approval: { ...asked.approval, background: true } },
      }));
    case 'call_finished':
      return finish(items, event);
    case 'approval_requested':
      return ask(items, event);
    case 'approval_voted':
      return changeAsked(items, event.approvalId, (asked) => vote(asked, event));
    case 'approval_settled':
      return changeAsked(items, event.approvalId, () => ({ outcome: event.outcome }));
    case 'write_unknown':
      return doubt(items, event);
    default:
      return items;
  }
}

/** A sub-agent's calls can have the same ids as its parent's. */
export const ofSubAgent = (id: string, item: Item): Item => ({ ...item, key: `${id}:${item.key}` });

/** What a sub-agent waits for, from the live event alone. */
export function liveRequest(event: EventOf<'sub_agent_approval' | 'sub_agent_waiting'>): Item | undefined {
  const isOver = event.outcome !== 'pending';
  if (event.type === 'sub_agent_waiting') {
    const { call } = event;
    const question: Item = { kind: 'question', key: callKey(call.callId), at: call.since, call, isOver };
    return call.kind === 'question' ? ofSubAgent(call.conversationId, question) : undefined;
  }
  const { approval, outcome } = event;
  const asked = {
    ...askedOf(approval),
    outcome: outcome === 'pending' ? undefined : outcome,
  };
  return ofSubAgent(approval.conversationId, { ...newCall(approval, approval.requestedAt), asked });
}
