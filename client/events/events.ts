import type { Approval, ApprovalOutcome, Decision } from '../../contract/approvals.ts';
import { asSaid } from '../../contract/beginning.ts';
import { blocksOf, type Content, textOf, withBlanks } from '../../contract/content.ts';
import type { Description } from '../../contract/description.ts';
import type { CallOutcome, CloseReason, Deferral, EntryOf, LogEntry } from '../../contract/log.ts';
import type { PolicyRule } from '../../contract/policy.ts';
import type { MessageRefusal, TurnResult } from '../../contract/turns.ts';
import type { Approver } from '../../contract/user.ts';
import type { WaitingCall } from '../../contract/waiting.ts';
import type { ConversationNews, HandOff, ScheduledNews } from '../../contract/waking.ts';
import type { Settlement, UnknownWrite } from '../../contract/writes.ts';
import { type AttachedFile, describeFile, filesIn } from './attachments.ts';
import { type Citation, citationsOf } from './citations.ts';

interface OfCall {
  turnId: string;
  callId: string;
  tool: string;
}

/** Arguments have their secret fields masked. */
type EventBody =
  /** `files` counts the message's images and documents, and `attachments` describes them if there are any. */
  | { type: 'message'; turnId: string; text: string; files: number; attachments?: AttachedFile[] }
  | { type: 'message_refused'; turnId: string; reason: MessageRefusal }
  | { type: 'turn_started'; turnId: string }
  /** What was sent as `turnId` gets no turn of its own: it has steered the turn `into`, or it needs no answer. */
  | { type: 'joined'; turnId: string; into?: string }
  /** An event from the backend, or a follow-up that is due. */
  | ({ type: 'told'; turnId: string } & Omit<ConversationNews, 'id'>)
  | { type: 'scheduled'; turnId: string; news: ScheduledNews }
  | { type: 'unscheduled'; turnId: string; reason: 'cancelled' | 'closed' }
  | { type: 'handed_off'; turnId: string; handOff: HandOff }
  | { type: 'staff_message'; turnId: string; by: Approver; text: string }
  /** Without `by`, the hand-off expired. */
  | { type: 'handed_back'; turnId: string; by?: Approver; note?: string }
  /** A guard replaced the turn's message with `text`, or without `text` blocked it. */
  | { type: 'message_guarded'; turnId: string; rule: PolicyRule; text?: string }
  /** What was stored of one reply. The deltas before it add up to exactly this, and the next ones begin a new reply. */
  | { type: 'reply'; turnId: string; text: string; thinking: string; citations?: Citation[] }
  | (OfCall & { type: 'call_requested'; input: unknown })
  | (OfCall & { type: 'call_started'; input: unknown; bySubAgent?: true })
  | (OfCall & { type: 'call_retried'; attempt: number })
  | (OfCall & { type: 'call_progress'; text: string })
  | (OfCall & { type: 'call_waiting'; call: WaitingCall })
  /** The turn goes on without the call, which waits for approval in the background unless it `goes_on` there. */
  | (OfCall & { type: 'call_deferred'; why?: Deferral })
  /** With `isAnswer`, the result is the user's answer to a question. */
  | (OfCall & {
      type: 'call_finished';
      outcome: CallOutcome;
      attempts: number;
      result: string;
      isAnswer?: boolean;
      rule?: PolicyRule;
    })
  | { type: 'approval_requested'; turnId: string; approval: Approval }
  /** With `edited`, the approver gave arguments of their own. */
  | ({ type: 'approval_voted'; turnId: string; edited?: true } & Pick<
      Decision,
      'approvalId' | 'verdict' | 'approver' | 'reason'
    >)
  | (OfCall & { type: 'approval_settled'; approvalId: string; outcome: ApprovalOutcome; rule?: PolicyRule })
  | { type: 'write_unknown'; turnId: string; write: UnknownWrite }
  | ({ type: 'write_settled'; turnId?: undefined } & Pick<Settlement, 'writeId' | 'outcome'>)
  /** `joined` are the steering messages that share the result. */
  | { type: 'turn_finished'; turnId: string; result: TurnResult; joined?: string[] }
  /** The title and the labels, both as they are now. */
  | ({ type: 'described'; turnId?: undefined } & Description)
  /** These follow the `inherited` events that an import or a fork begins with. */
  | { type: 'imported'; turnId?: undefined; messages: number }
  | { type: 'forked'; turnId?: undefined; sourceId: string; before?: string }
  | { type: 'closed'; turnId?: undefined; reason: CloseReason }
  /** A workflow reset has rewritten the log. Drop every earlier event: those that still hold follow, from the first. */
  | { type: 'start_over'; turnId?: undefined };

/** Read from the log. `after: event.cursor` resumes with the next one. What is `inherited` happened elsewhere. */
export type DurableEvent = EventBody & { cursor: number; at: string; inherited?: true };

/** A preview of the reply being written. `reset` drops the text and thinking since the last `reply`. */
export type LossyEvent = { turnId: string; cursor?: undefined } & (
  | { type: 'text'; delta: string }
  | { type: 'thinking'; delta: string }
  | { type: 'reset' }
);

/** What goes on inside a call, which the conversation's own log does not hold. */
export type InCallEvent = {
  cursor?: undefined;
} /** A read's retry. Temporal makes those, so unlike a write's it has no cursor. */ & (
  | (OfCall & { type: 'call_retried'; attempt: number })
  /** Sent while it waits, after each vote, and with its outcome. `turnId` is this conversation's turn under way, if any. */
  | { type: 'sub_agent_approval'; turnId?: string; approval: Approval; outcome: ApprovalOutcome | 'pending' }
  /** A sub-agent's waiting call: sent while it waits, after each report of progress, and with its outcome. */
  | { type: 'sub_agent_waiting'; turnId?: string; call: WaitingCall; outcome: CallOutcome | 'pending' }
);

/** The workflow task keeps failing, and `detail` says why. Events go on once an operator has repaired that. */
type StuckEvent = { type: 'stuck'; turnId?: undefined; cursor?: undefined; detail: string };

/** Requests to the model have been failing for some seconds, and `attempt` is the one being made or waited for. */
export type ModelRetryEvent = { type: 'model_retried'; turnId: string; cursor?: undefined; attempt: number };

/** Something that happened in a conversation. Test `type`, and give a `switch` a `default`, as releases add types. */
export type ConversationEvent = DurableEvent | LossyEvent | InCallEvent | ModelRetryEvent | StuckEvent;

const ofCall = ({ turnId, callId, tool }: OfCall): OfCall => ({ turnId, callId, tool });

const thinkingOf = (content: Content): string =>
  blocksOf(content)
    .map((block) => (block.type === 'thinking' ? String(block.thinking) : ''))
    .join('');

/** A reply's blocks are pieces of one text. Those of a message or a result are separate texts. */
const linesOf = (content: Content): string =>
  blocksOf(content)
    .flatMap((block) => (block.type === 'text' ? [String(block.text)] : []))
    .join('\n');

/** Imported calls and results make no events. */
function importedBody({ role, turnId, content, seq, at }: EntryOf<'imported_message', Content>): EventBody | undefined {
  if (blocksOf(content).every(({ type }) => type !== 'text' && type !== 'image' && type !== 'document'))
    return undefined;
  if (role === 'user') return eventBodyOf({ type: 'message_accepted', turnId, content, seq, at });
  return { type: 'reply', turnId, text: textOf(content), thinking: '' };
}

function eventBodyOf(entry: LogEntry<Content>): EventBody | undefined {
  switch (entry.type) {
    case 'imported_message':
      return importedBody(entry);
    case 'imported':
      return { type: 'imported', messages: entry.messages };
    case 'copied':
      // A fork is never with its source's staff.
      return ['handed_off', 'handed_back'].includes(entry.entry.type) ? undefined : eventBodyOf(asSaid(entry));
    case 'forked':
      return { type: 'forked', sourceId: entry.sourceId, before: entry.before };
    case 'message_accepted': {
      const { turnId, content } = entry;
      const attachments = filesIn(content).map(describeFile);
      const files = attachments.length;
      return { type: 'message', turnId, text: linesOf(content), files, ...(files > 0 && { attachments }) };
    }
    case 'message_guarded': {
      const { turnId, rule, content } = entry;
      return { type: 'message_guarded', turnId, rule, ...(content !== undefined && { text: linesOf(content) }) };
    }
    case 'reply': {
      if (entry.rejected) return undefined;
      const { turnId, content, blanks } = entry;
      const thinking = entry.hidesThinking ? '' : thinkingOf(content);
      const citations = citationsOf(content, { blanks, withQuotes: !entry.hidesThinking });
      const text = withBlanks(textOf(content), blanks);
      return { type: 'reply', turnId, text, thinking, ...(citations.length > 0 && { citations }) };
    }
    case 'attempt_started':
      return entry.attempt > 1
        ? { type: 'call_retried', ...ofCall(entry), attempt: entry.attempt }
        : { type: 'call_started', ...ofCall(entry), input: entry.input, ...(entry.subAgent && { bySubAgent: true }) };
    case 'call_finished': {
      const { outcome, attempts, content, isAnswer, rule } = entry;
      return {
        type: 'call_finished',
        ...ofCall(entry),
        outcome,
        attempts,
        result: linesOf(content),
        ...(isAnswer && { isAnswer }),
        ...(rule && { rule }),
      };
    }
    case 'decision': {
      if (entry.result.status !== 'recorded') return undefined;
      const { approvalId, verdict, approver, reason, input } = entry.decision as Decision;
      const edited = input !== undefined && ({ edited: true } as const);
      return { type: 'approval_voted', turnId: entry.turnId ?? '', approvalId, verdict, approver, reason, ...edited };
    }
    case 'settlement': {
      if (entry.result.status !== 'recorded') return undefined;
      const { writeId, outcome } = entry.settlement as Settlement;
      return { type: 'write_settled', writeId, outcome };
    }
    case 'message_refused':
    case 'turn_started':
    case 'turn_finished':
    case 'call_requested':
    case 'call_deferred':
    case 'call_progress':
    case 'call_waiting':
    case 'joined':
    case 'told':
    case 'scheduled':
    case 'unscheduled':
    case 'handed_off':
    case 'staff_message':
    case 'handed_back':
    case 'approval_requested':
    case 'approval_settled':
    case 'write_unknown':
    case 'described':
    case 'closed': {
      const { seq: _seq, at: _at, ...body } = entry;
      return body;
    }
    default:
      return undefined;
  }
}

export const cursorAndTime = ({ seq, at }: { seq: number; at: number }, origin: number) => ({
  cursor: origin + seq + 1,
  at: new Date(at).toISOString(),
});

/** An entry makes at most one event, so that a position in the log is a position among events. */
export function toEvent(entry: LogEntry<Content>, origin: number): DurableEvent | undefined {
  const body = eventBodyOf(entry);
  const isInherited = entry.type === 'copied' || entry.type === 'imported_message';
  return body && { ...body, ...cursorAndTime(entry, origin), ...(isInherited && { inherited: true }) };
}
