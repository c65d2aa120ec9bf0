import { identityOf } from '../../contract/conversations.ts';
import { scopedId } from '../../contract/names.ts';
import type { NoticeBody, NoticeSubject } from '../../contract/notices.ts';
import { jsonBytes, SIZES } from '../../contract/sizes.ts';
import { record } from './log.ts';
import type { Moment, State } from './state.ts';

const FIRST_WAIT_MS = 15_000;
const MAX_FAILURES = 12;

type Pending = State['outbox'][number];

export function removeNotice(state: State, item: Pending): void {
  state.outbox = state.outbox.filter((other) => other !== item);
}

/** A notice is tried for about eight hours. A closing conversation gives each one last try. */
export function takeFailedNotice(moment: Moment, item: Pending): void {
  item.retryAt = moment.now + FIRST_WAIT_MS * 2 ** item.failures++;
  if (item.failures >= MAX_FAILURES || moment.state.closing) giveUpNotice(moment, item);
}

function giveUpNotice(moment: Moment, item: Pending): void {
  if (!moment.state.outbox.includes(item)) return;
  removeNotice(moment.state, item);
  record(moment, { type: 'notice_failed', noticeId: item.notice.id });
}

function isOverfull(moment: Moment): boolean {
  const { outbox } = moment.state;
  const limit = SIZES.heldCallBytes / 2;
  if (jsonBytes(outbox) <= limit) return false;
  const smaller = outbox.map((item) => ({
    ...item,
    notice: { ...item.notice, decidedBy: undefined, reason: undefined },
  }));
  return jsonBytes(smaller) > limit || moment.patched('settled-by-in-notices');
}

export const noticeSubject = ({ id, agent, user, parent }: State): NoticeSubject => ({
  conversationId: parent?.rootId ?? id,
  agent,
  user: identityOf(user),
});

/** Queues a notice, if there is a notifier. While it is down, the oldest give way to the newest. */
export function post(moment: Moment, body: NoticeBody): void {
  const { state, now } = moment;
  // A reset to the first task can find forgotten writes before there is a policy.
  if (!(state.policy ? state.policy.notifies : moment.patched('notify-without-policy'))) return;
  const id = scopedId(state.id, `n${state.log.length}.${now.toString(36)}.${state.outbox.length}`);
  state.outbox.push({ notice: { ...body, id, at: new Date(now).toISOString() }, failures: 0, retryAt: now });
  for (const item of state.outbox.slice(0, -1)) {
    if (!isOverfull(moment)) return;
    giveUpNotice(moment, item);
  }
}
