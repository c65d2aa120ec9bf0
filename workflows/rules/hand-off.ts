// While staff have a conversation, each turn ends without a request to the model, which reads it all afterwards.
import { mayDecide } from '../../contract/approvals.ts';
import { identityOf } from '../../contract/conversations.ts';
import type { Receipt } from '../../contract/receipts.ts';
import type { Requests } from '../../contract/requests.ts';
import { SIZES } from '../../contract/sizes.ts';
import type { Approver } from '../../contract/user.ts';
import type { HandOff } from '../../contract/waking.ts';
import { hasBackground } from './background.ts';
import { interrupt } from './interrupts.ts';
import { record } from './log.ts';
import { checkNews, QUEUE_FULL, rememberNews } from './news.ts';
import { noticeSubject, post } from './outbox.ts';
import { enqueueTurn } from './queue.ts';
import { CLOSED, type Judge } from './receipts.ts';
import type { Moment, State } from './state.ts';

export function shownHandOff({ handOff }: State): HandOff | undefined {
  if (!handOff) return undefined;
  const { expiresInMs: _ms, ...shown } = handOff;
  return shown;
}

export function beginHandOff(
  moment: Moment,
  { to, reason, expiresInMs }: Requests['hand_off'],
  by: HandOff['by'],
): void {
  const { state, now } = moment;
  const [since = '', expiresAt = ''] = [now, now + expiresInMs].map((time) => new Date(time).toISOString());
  const [handOff, turnId] = [{ to, reason, by, since, expiresAt }, `hand-off:${state.log.length}`];
  state.handOff = { ...handOff, expiresInMs };
  record(moment, { type: 'handed_off', turnId, handOff });
  post(moment, { type: 'handed_off', ...noticeSubject(state), handOff });
  enqueueTurn(moment, { id: turnId, manner: 'quiet' });
}

/** A hand-off to other staff takes the place of the present one. */
export const receiveHandOff: Judge<'hand_off'> = (moment, request) => {
  const { state } = moment;
  if (!hasBackground(state)) return CLOSED;
  const { role, tenant } = state.handOff?.to ?? {};
  if (role === request.to.role && tenant === request.to.tenant) return { status: 'recorded' };
  if (state.queue.length >= SIZES.queuedMessages) return QUEUE_FULL;
  if (!state.handOff) interrupt(moment);
  beginHandOff(moment, request, 'backend');
  return { status: 'recorded' };
};

export function noteMessage(moment: Moment, from: 'user' | 'staff', messageId: string): void {
  const handOff = shownHandOff(moment.state);
  if (handOff) post(moment, { type: 'hand_off_message', ...noticeSubject(moment.state), from, messageId, handOff });
}

function objection({ handOff, user, closing }: State, by: Approver): Receipt | undefined {
  if (closing) return CLOSED;
  if (!handOff) return { status: 'not_handed_off', detail: 'The conversation is with the agent. Hand it off first.' };
  if (mayDecide(by, [{ ...handOff.to, count: 1 }], user)) return undefined;
  const detail = `The conversation is with holders of the role ${JSON.stringify(handOff.to.role)}, other than its own user.`;
  return { status: 'not_allowed', detail };
}

export const receiveStaffMessage: Judge<'say'> = (moment, { text, by, messageId }) => {
  const { state, now } = moment;
  const { handOff } = state;
  const turnId = messageId ?? `signal-${state.log.length}`;
  const refusal = checkNews(state, turnId) ?? objection(state, by);
  if (refusal || !handOff) return refusal;
  if (state.queue.length >= SIZES.queuedMessages) return QUEUE_FULL;
  Object.assign(handOff, { takenBy: identityOf(by), expiresAt: new Date(now + handOff.expiresInMs).toISOString() });
  rememberNews(state, turnId);
  record(moment, { type: 'staff_message', turnId, by: identityOf(by), text });
  noteMessage(moment, 'staff', turnId);
  enqueueTurn(moment, { id: turnId, manner: 'quiet' });
  return { status: 'recorded', turnId };
};

function handBack(moment: Moment, { by, note, reply }: Partial<Requests['hand_back']>): string {
  const turnId = `hand-back:${moment.state.log.length}`;
  moment.state.handOff = undefined;
  record(moment, { type: 'handed_back', turnId, by: by && identityOf(by), note });
  post(moment, { type: 'handed_back', ...noticeSubject(moment.state), by: by && identityOf(by) });
  enqueueTurn(moment, { id: turnId, cause: 'hand_back', manner: reply ? undefined : 'quiet' });
  return turnId;
}

export const receiveHandBack: Judge<'hand_back'> = (moment, request) =>
  objection(moment.state, request.by) ?? { status: 'recorded', turnId: handBack(moment, request) };

/** A user whom no staff ever answered is told so. */
export function expireHandOff(moment: Moment): void {
  const { handOff } = moment.state;
  if (handOff && Date.parse(handOff.expiresAt) <= moment.now) handBack(moment, { reply: !handOff.takenBy });
}
