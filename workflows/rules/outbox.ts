import { scopedId } from '../../contract/names.ts';
import type { NoticeBody } from '../../contract/notices.ts';
import { jsonBytes, SIZES } from '../../contract/sizes.ts';
import { record } from './journal.ts';
import type { State } from './state.ts';

export function giveUpNotice(state: State, item: State['outbox'][number]): void {
  if (!state.outbox.includes(item)) return;
  state.outbox = state.outbox.filter((other) => other !== item);
  record(state, { type: 'notice_failed', noticeId: item.notice.id });
}

/** Queues a notice, if there is a notifier. While it is down, the oldest give way to the newest. */
export function post(state: State, body: NoticeBody): void {
  if (!state.policy?.notifies) return;
  const now = Date.now();
  const id = scopedId(state.id, `n${state.log.length}.${now.toString(36)}.${state.outbox.length}`);
  state.outbox.push({ notice: { ...body, id, at: new Date(now).toISOString() }, failures: 0, retryAt: now });
  for (const item of state.outbox.slice(0, -1)) {
    if (jsonBytes(state.outbox) <= SIZES.heldCallBytes / 2) return;
    giveUpNotice(state, item);
  }
}
