import type { ConversationEvent } from '../../../client/events/events.ts';
import type { ApprovalOutcome } from '../../../contract/approvals.ts';
import type { CallOutcome } from '../../../contract/log.ts';
import type { PolicyRule } from '../../../contract/policy.ts';
import type { TurnResult } from '../../../contract/turns.ts';
import type { WaitingCall } from '../../../contract/waiting.ts';

/** `input` and `result` are there only if the agent lets front ends see them. */
export interface CallItem {
  kind: 'call';
  key: string;
  tool: string;
  state: 'requested' | 'waiting' | 'running' | 'pending' | 'retrying' | CallOutcome;
  input?: unknown;
  result?: string;
  progress?: string;
  rule?: PolicyRule;
}

export interface ApprovalItem {
  kind: 'approval';
  key: string;
  approval: Extract<ConversationEvent, { type: 'approval_requested' }>['approval'];
  /** How many have decided. Who they are is not told to front ends. */
  votes: number;
  outcome?: ApprovalOutcome;
  /** Set if its terms changed after it was approved. */
  rule?: PolicyRule;
}

export interface QuestionItem {
  kind: 'question';
  key: string;
  call: WaitingCall;
  ofSubAgent?: boolean;
  outcome?: CallOutcome;
}

type TextItem = { kind: 'user' | 'staff' | 'notice'; key: string; text: string };

export type Item =
  TextItem | { kind: 'reply'; key: string; text: string; thinking: string } | CallItem | ApprovalItem | QuestionItem;

export interface Timeline {
  items: Item[];
  /** The reply being written. */
  partial: { text: string; thinking: string };
  /** Turns accepted and not yet finished. */
  turns: string[];
  closed: boolean;
}

const BLANK = { text: '', thinking: '' };

export const EMPTY_TIMELINE: Timeline = { items: [], partial: BLANK, turns: [], closed: false };

const ENDINGS = {
  limit_reached: 'The agent stopped at one of its limits',
  refused: 'The model declined to answer',
  interrupted: 'Stopped',
  failed: 'The agent could not answer',
};

const REFUSALS = {
  busy: 'the agent was busy',
  queue_full: 'too many messages were waiting',
  closed: 'the conversation is closed',
  invalid_argument: 'it could not be read',
};

const STUCK = 'A fault on our side holds this conversation up. It goes on once that is repaired.';

function endingOf({ status, reason, signInRequired }: TurnResult): string | undefined {
  if (status === 'answered') return signInRequired ? 'A tool needs a sign-in token that it did not get.' : undefined;
  if (status === 'handed_off') return undefined;
  return `${ENDINGS[status]}${reason && status !== 'interrupted' ? ` (${reason})` : ''}.`;
}

export const isSubAgents = ({ conversationId, rootConversationId }: ApprovalItem['approval']): boolean =>
  conversationId !== rootConversationId;

export const holdsTurn = (item: Item): boolean =>
  (item.kind === 'approval' && !item.outcome && !item.approval.background) ||
  (item.kind === 'question' && !item.outcome);

const isResent = (item: Item): boolean =>
  item.kind === 'question'
    ? !item.outcome && !!item.ofSubAgent
    : item.kind === 'approval' && !item.outcome && isSubAgents(item.approval);

export function advance(timeline: Timeline, event: ConversationEvent): Timeline {
  const { items, partial, turns } = timeline;
  const key = String(event.cursor);
  const add = (item: Item) => ({ ...timeline, items: [...items, item] });
  const notice = (text: string | undefined) => (text ? add({ kind: 'notice', key, text }) : timeline);
  const change = <Kind extends Item>(at: string, patch: (item: Kind) => Partial<Kind>) => {
    const index = items.findLastIndex((item) => item.key === at);
    const item = items[index] as Kind | undefined;
    return item ? { ...timeline, items: items.with(index, { ...item, ...patch(item) }) } : timeline;
  };
  const changeCall = (callId: string, patch: Partial<CallItem>) => change<CallItem>(`call:${callId}`, () => patch);

  switch (event.type) {
    case 'text':
    case 'thinking':
      return { ...timeline, partial: { ...partial, [event.type]: partial[event.type] + event.delta } };
    case 'reset':
      // One with no turn opens a resumed stream, which also tells again what sub-agents still wait for.
      return { ...timeline, partial: BLANK, items: event.turnId ? items : items.filter((one) => !isResent(one)) };
    case 'sub_agent_approval': {
      const { approval, outcome } = event;
      const isShown = items.some((item) => item.key === approval.id);
      if (outcome === 'pending' && isShown)
        return change<ApprovalItem>(approval.id, ({ votes }) => ({ approval, votes: votes + 1 }));
      if (outcome === 'pending') return add({ kind: 'approval', key: approval.id, approval, votes: 0 });
      return change<ApprovalItem>(approval.id, () => ({ outcome }));
    }
    case 'sub_agent_waiting': {
      const { call, outcome } = event;
      if (call.kind !== 'question') return timeline;
      const key = call.completionId;
      if (outcome !== 'pending') return change<QuestionItem>(key, () => ({ outcome }));
      return items.some((item) => item.key === key) ? timeline : add({ kind: 'question', key, call, ofSubAgent: true });
    }
    case 'start_over':
      return EMPTY_TIMELINE;
    case 'stuck':
      // Every new connection says so again.
      if (items.at(-1)?.key.startsWith('stuck:')) return timeline;
      return add({ kind: 'notice', key: `stuck:${items.length}`, text: STUCK });
    case 'message':
      return {
        ...add({ kind: 'user', key: `message:${event.turnId}`, text: event.text || `${event.files} file(s)` }),
        turns: event.inherited ? turns : [...turns, event.turnId],
      };
    case 'message_guarded':
      return change<TextItem>(`message:${event.turnId}`, () =>
        event.text === undefined ? { kind: 'notice', text: 'Your message was not passed on.' } : { text: event.text },
      );
    case 'turn_started':
      return turns.includes(event.turnId) ? timeline : { ...timeline, turns: [...turns, event.turnId] };
    case 'message_refused':
      return notice(`A message was not accepted: ${REFUSALS[event.reason]}.`);
    case 'reply':
      return { ...add({ kind: 'reply', key, text: event.text, thinking: event.thinking ?? '' }), partial: BLANK };
    case 'call_requested':
      return add({
        kind: 'call',
        key: `call:${event.callId}`,
        tool: event.tool,
        state: 'requested',
        input: event.input,
      });
    case 'call_started':
      return changeCall(event.callId, { state: 'running', input: event.input });
    case 'call_retried':
      return changeCall(event.callId, { state: 'retrying' });
    case 'call_progress':
      return changeCall(event.callId, { progress: event.text });
    case 'call_waiting': {
      const { call, callId } = event;
      if (call.kind !== 'question') return changeCall(callId, { state: 'pending' });
      // A fork copies the question, which only its source can answer.
      const outcome = event.inherited && 'not_run';
      const others = items.filter((item) => item.key !== `call:${callId}`);
      return { ...timeline, items: [...others, { kind: 'question', key: `question:${callId}`, call, outcome }] };
    }
    case 'call_deferred': {
      const open = items.findLast((item) => item.kind === 'approval' && item.approval.callId === event.callId);
      return change<ApprovalItem>(open?.key ?? '', ({ approval }) => ({ approval: { ...approval, background: true } }));
    }
    case 'call_finished': {
      const { callId, outcome, result, rule } = event;
      const asked = change<QuestionItem>(`question:${callId}`, () => ({ outcome }));
      if (asked === timeline) return changeCall(callId, { state: outcome, result, rule, progress: undefined });
      return event.isAnswer ? { ...asked, items: [...asked.items, { kind: 'user', key, text: result }] } : asked;
    }
    case 'joined':
      return { ...timeline, turns: turns.filter((id) => id !== event.turnId) };
    case 'handed_off':
      return notice('A member of staff will answer you here.');
    case 'staff_message':
      return add({ kind: 'staff', key, text: event.text });
    case 'handed_back':
      return notice('You are talking to the agent again.');
    case 'approval_requested': {
      const { approval } = event;
      const waiting = changeCall(approval.callId, { state: 'waiting' });
      return { ...waiting, items: [...waiting.items, { kind: 'approval', key: approval.id, approval, votes: 0 }] };
    }
    case 'approval_voted':
      return change<ApprovalItem>(event.approvalId, ({ votes }) => ({ votes: votes + 1 }));
    case 'approval_settled':
      return change<ApprovalItem>(event.approvalId, () => ({ outcome: event.outcome, rule: event.rule }));
    case 'write_settled':
      return notice(`An operator found that the write ${event.outcome === 'applied' ? 'happened' : 'did not happen'}.`);
    case 'turn_finished': {
      const { result } = event;
      const ended =
        result.reason === 'guard'
          ? add({ kind: 'reply', key, text: result.text, thinking: '' })
          : notice(endingOf(result));
      return { ...ended, partial: BLANK, turns: turns.filter((id) => id !== event.turnId) };
    }
    case 'forked':
      return notice('This conversation goes on from an earlier one. Nothing that was done there has been undone.');
    case 'closed':
      return { ...notice('This conversation is closed.'), partial: BLANK, turns: [], closed: true };
    default:
      return timeline;
  }
}
