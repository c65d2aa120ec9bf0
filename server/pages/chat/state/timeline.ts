import { endingOf, NOTICES } from '../words/endings.ts';
import { advanceCalls, liveRequest } from './calls.ts';
import {
  type ChatEvent,
  change,
  type EventOf,
  type Item,
  type MessageItem,
  type Notice,
  type NoticeItem,
} from './items.ts';

export type Settlements = Record<string, 'applied' | 'not_applied'>;

export interface Timeline {
  items: Item[];
  cursor: number;
  /** The reply being written. */
  partial: { text: string; thinking: string };
  /** The text that the latest `reset` dropped. A stop comes as a reset and then the turn's end. */
  dropped: string;
  /** Turns accepted and not yet finished, and the one of them that is under way. */
  turns: string[];
  running?: string;
  /** Why nothing is moving, until something does. */
  trouble?: 'model' | 'stuck';
  /** What operators found of unknown writes, by the write's id. */
  settlements: Settlements;
  /** Why each of these messages was refused, by its turn's id. */
  refusals: Record<string, string>;
  /** What sub-agents were seen to wait for, and a count that rises whenever their calls may have moved on. */
  subAgents: { live: Item[]; news: number };
  title?: string;
  /** Guards have had their say on the first message. */
  isGuarded: boolean;
  isWithStaff: boolean;
  closed?: string;
}

const BLANK = { text: '', thinking: '' };

export const EMPTY_TIMELINE: Timeline = {
  items: [],
  cursor: 0,
  partial: BLANK,
  dropped: '',
  turns: [],
  settlements: {},
  refusals: {},
  subAgents: { live: [], news: 0 },
  isGuarded: false,
  isWithStaff: false,
};

const placeOf = ({ cursor, at }: { cursor: number; at: string }) => ({ key: String(cursor), at });

const notice = (event: { cursor: number; at: string }, said: Notice): Item => ({
  kind: 'notice',
  ...placeOf(event),
  ...said,
});

const markRead = (items: Item[], turnId: string) =>
  change<MessageItem>(items, `message:${turnId}`, () => ({ isQueued: false }));

function finishTurn(timeline: Timeline, event: EventOf<'turn_finished'>): Timeline {
  const { turnId, result, at } = event;
  const items = [...markRead(timeline.items, turnId)];
  const reply = (key: string, text: string) => ({ kind: 'reply', key: `${key}:${turnId}`, at, turnId, text }) as const;
  const isCurrent = timeline.running === turnId;
  const unfinished = isCurrent && result.status === 'interrupted' && (timeline.partial.text || timeline.dropped);
  if (unfinished) items.push({ ...reply('stopped', unfinished), isStopped: true });
  if (result.reason === 'guard') items.push(reply('guard', result.text));
  const didSomething =
    result.status !== 'answered' &&
    items.some((item) => item.kind === 'call' && item.turnId === turnId && ['ok', 'repeat'].includes(item.state));
  const ending = endingOf(result, { didSomething });
  if (ending) items.push(notice(event, ending));
  return {
    ...timeline,
    ...(isCurrent && { running: undefined, partial: BLANK, dropped: '' }),
    items,
    turns: timeline.turns.filter((id) => id !== turnId),
    isGuarded: timeline.isGuarded || result.status === 'answered',
  };
}

function followSubAgents({ subAgents, items }: Timeline, event: ChatEvent): Timeline['subAgents'] {
  const { live, news } = subAgents;
  if (event.type === 'sub_agent_approval' || event.type === 'sub_agent_waiting') {
    const request = liveRequest(event);
    return { live: request ? [...live.filter(({ key }) => key !== request.key), request] : live, news: news + 1 };
  }
  // A reset with no turn opens a resumed stream, which tells again what is still waited for.
  if (event.type === 'reset' && !event.turnId && news > 0) return { live: [], news: news + 1 };
  const isNews =
    (event.type === 'call_started' && event.bySubAgent) ||
    (event.type === 'call_finished' &&
      items.some((item) => item.key === `call:${event.callId}` && item.kind === 'call' && item.bySubAgent));
  return isNews ? { live, news: news + 1 } : subAgents;
}

function changesBy(timeline: Timeline, event: ChatEvent): Partial<Timeline> {
  const { items, partial, turns } = timeline;
  const add = (item: Item) => ({ items: [...items, item] });
  switch (event.type) {
    case 'text':
    case 'thinking':
      return { partial: { ...partial, [event.type]: partial[event.type] + event.delta }, dropped: '' };
    case 'reset':
      return { partial: BLANK, dropped: partial.text || timeline.dropped };
    case 'model_retried':
      return { trouble: 'model', dropped: '' };
    case 'stuck':
      return { trouble: 'stuck' };
    case 'message': {
      const { turnId, cursor, at, text, attachments = [], inherited } = event;
      const key = `message:${turnId}`;
      return {
        ...add({ kind: 'message', key, at, turnId, cursor, text, attachments, isQueued: !inherited }),
        turns: inherited ? turns : [...turns, turnId],
      };
    }
    case 'message_guarded': {
      const patch = { text: event.text ?? '', isBlocked: event.text === undefined };
      return { items: change<MessageItem>(items, `message:${event.turnId}`, () => patch) };
    }
    case 'message_refused':
      return { refusals: { ...timeline.refusals, [event.turnId]: event.reason } };
    case 'turn_started': {
      const { turnId } = event;
      return { items: markRead(items, turnId), running: turnId, turns: [...new Set([...turns, turnId])] };
    }
    case 'joined':
      return { items: markRead(items, event.turnId), turns: turns.filter((id) => id !== event.turnId) };
    case 'reply': {
      const { turnId, text, thinking, citations } = event;
      const shown = (text || thinking) && add({ kind: 'reply', ...placeOf(event), turnId, text, thinking, citations });
      return { ...shown, partial: BLANK, dropped: '', isGuarded: true };
    }
    case 'turn_finished':
      return finishTurn(timeline, event);
    case 'handed_off':
      return { ...add(notice(event, NOTICES.handedOff)), isWithStaff: true };
    case 'staff_message':
      return add({ kind: 'staff', ...placeOf(event), text: event.text });
    case 'handed_back':
      return { ...add(notice(event, event.expired ? NOTICES.nobodyCame : NOTICES.handedBack)), isWithStaff: false };
    case 'scheduled':
      return add({ ...notice(event, NOTICES.followUp(event.news.at)), key: `follow-up:${event.turnId}` });
    case 'unscheduled':
      return { items: change<NoticeItem>(items, `follow-up:${event.turnId}`, () => NOTICES.noFollowUp) };
    case 'write_settled':
      return { settlements: { ...timeline.settlements, [event.writeId]: event.outcome } };
    case 'described':
      return { title: event.title };
    case 'forked':
      return add(notice(event, NOTICES.forked(event.sourceId)));
    case 'closed':
      return { closed: event.reason, turns: [], isWithStaff: false };
    case 'start_over':
      return EMPTY_TIMELINE;
    default:
      return { items: advanceCalls(items, event) };
  }
}

/** The user can write while the model is in trouble, which says nothing about the trouble. */
const leavesTrouble = (trouble: Timeline['trouble'], { type }: ChatEvent): boolean =>
  trouble === 'model' && (type === 'message' || type === 'described');

export const advance = (timeline: Timeline, event: ChatEvent): Timeline => ({
  ...timeline,
  cursor: ('cursor' in event && event.cursor) || timeline.cursor,
  trouble: leavesTrouble(timeline.trouble, event) ? timeline.trouble : undefined,
  ...changesBy(timeline, event),
  ...(event.type !== 'start_over' && { subAgents: followSubAgents(timeline, event) }),
});
