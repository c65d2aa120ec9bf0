// The backend's events and the model's follow-ups, now or at a set time.
import type { Receipt } from '../../contract/receipts.ts';
import { say } from '../../contract/sentences.ts';
import { jsonBytes, SIZES } from '../../contract/sizes.ts';
import { type ConversationNews, FOLLOW_UP_PREFIX, type Instruction } from '../../contract/waking.ts';
import { hasBackground } from './background.ts';
import type { Answer, Call } from './call.ts';
import { record } from './log.ts';
import { enqueueTurn } from './queue.ts';
import { CLOSED, type Judge } from './receipts.ts';
import { type Moment, remember, type State } from './state.ts';

export const QUEUE_FULL: Receipt = {
  status: 'queue_full',
  detail: `${SIZES.queuedMessages} messages are already waiting, which is the limit. Send again later.`,
};

/** Why a message from the backend or staff is not to be taken in, if it is not. A repeat gets the first one's receipt. */
export function checkNews(state: State, id: string): Receipt | undefined {
  if (state.newsIds?.includes(id) || state.scheduled?.some((news) => news.id === id))
    return { status: 'recorded', turnId: id };
  if (state.messageIds.includes(id))
    return { status: 'id_taken', detail: 'A message of the user has this messageId. Use another.' };
  return hasBackground(state) ? undefined : CLOSED;
}

export function rememberNews(state: State, id: string): void {
  state.newsIds ??= [];
  for (const ids of [state.newsIds, state.messageIds]) remember(ids, id, SIZES.rememberedMessageIds);
}

function deliver(moment: Moment, { id: turnId, from, text, reply, untrusted }: ConversationNews): void {
  record(moment, { type: 'told', turnId, from, text, reply, untrusted });
  enqueueTurn(moment, { id: turnId, cause: from, untrusted, manner: reply ? undefined : 'quiet' });
}

/** Returns false if there is no room. */
function schedule(moment: Moment, given: ConversationNews, at: number): boolean {
  const { state } = moment;
  const news = { ...given, at: new Date(at).toISOString() };
  const all = [...(state.scheduled ?? []), news];
  if (all.length > SIZES.scheduled || jsonBytes(all) > SIZES.scheduledBytes) return false;
  state.scheduled = all.sort((one, other) => Date.parse(one.at) - Date.parse(other.at));
  record(moment, { type: 'scheduled', turnId: news.id, news });
  return true;
}

export const receiveTell: Judge<'tell'> = (moment, { messageId, at = 0, ...words }) => {
  const { state, now } = moment;
  const news = { ...words, id: messageId ?? `signal-${state.log.length}`, from: 'backend' } as const;
  const refusal = checkNews(state, news.id);
  if (refusal) return refusal;
  if (at > now + SIZES.longestWaitMs) return { status: 'invalid', detail: 'at is more than 400 days ahead.' };
  // What is scheduled enters the queue whatever its length, so the limit is held here.
  if (state.queue.length >= SIZES.queuedMessages) return QUEUE_FULL;
  // After an outage or a reset its time may have passed. Its cancellation may then be among the next signals.
  const isScheduled = at > 0 && schedule(moment, news, at);
  if (!isScheduled && at > now) {
    const limit = `${SIZES.scheduled} events or ${SIZES.scheduledBytes / 1024} KB`;
    return { status: 'queue_full', detail: `A conversation can have ${limit} scheduled. Cancel some.` };
  }
  if (!isScheduled) deliver(moment, news);
  rememberNews(state, news.id);
  return { status: 'recorded', turnId: news.id };
};

/** Follow-ups are counted until the user speaks, so that the model cannot keep waking itself. */
export function scheduleFollowUp(moment: Moment, call: Call, given: Instruction & { type: 'follow_up' }): Answer {
  const { state } = moment;
  const news = { id: FOLLOW_UP_PREFIX + call.id, from: 'follow_up', text: given.note, reply: true } as const;
  const open = state.scheduled?.filter(({ from }) => from === 'follow_up').length ?? 0;
  if (Math.max(open, state.followUps ?? 0) >= given.max || !schedule(moment, news, given.at))
    return { outcome: 'error', content: say.tooManyFollowUps };
  state.followUps = (state.followUps ?? 0) + 1;
  return { outcome: 'ok', content: say.followUpSet(new Date(given.at).toISOString(), call.id) };
}

/** Returns false if nothing is scheduled under that id. */
export function unschedule(moment: Moment, id: string, reason: 'cancelled' | 'closed'): boolean {
  const { state } = moment;
  if (!state.scheduled?.some((news) => news.id === id)) return false;
  state.scheduled = state.scheduled.filter((news) => news.id !== id);
  state.activeAt = moment.now;
  record(moment, { type: 'unscheduled', turnId: id, reason });
  return true;
}

export const receiveUnschedule: Judge<'unschedule'> = (moment, { id }) => {
  if (unschedule(moment, id, 'cancelled')) return { status: 'recorded' };
  return moment.state.newsIds?.includes(id)
    ? { status: 'already_settled', detail: 'It has already been delivered or cancelled.' }
    : { status: 'not_found', detail: 'Nothing is scheduled under that id.' };
};

export function deliverDueNews(moment: Moment): void {
  const { state, now } = moment;
  const due = state.scheduled?.filter(({ at }) => Date.parse(at) <= now) ?? [];
  state.scheduled = state.scheduled?.slice(due.length);
  for (const news of due) {
    if (news.from === 'follow_up') rememberNews(state, news.id);
    deliver(moment, news);
  }
}
