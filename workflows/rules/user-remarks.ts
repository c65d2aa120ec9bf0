// What the user says while a call waits for approval, which its approvers are shown.
import type { GuardedMessage } from '../../contract/activities.ts';
import type { UserRemark } from '../../contract/approvals.ts';
import { type HeldContent, isAttachment, textOf } from '../../contract/content.ts';
import type { IncomingMessage } from '../../contract/conversations.ts';
import { say } from '../../contract/sentences.ts';
import { cut } from '../../contract/sizes.ts';
import { type Moment, remember, type State } from './state.ts';

const [MAX_REMARKS, CHARACTERS] = [10, 1_000];
const NOT_SHOWN = '[A file or a long message.]';
const UNCHECKED = '[A message that is still being checked.]';

function excerptOf(content: HeldContent, given = ''): string {
  const text = (isAttachment(content) ? given : textOf(content)).trim() || NOT_SHOWN;
  return text.length > CHARACTERS ? `${cut(text, CHARACTERS)}…` : text;
}

const hasGuards = ({ policy }: State): boolean => !!policy?.guards?.includes('message');

/** Call this once the message is the last entry of the log. */
export function noteRemark({ state, now, patched }: Moment, { messageId, content, excerpt }: IncomingMessage): void {
  if (!state.turn && state.calls.length === 0) {
    state.userSaid = undefined;
    return;
  }
  const remark = { messageId, text: excerptOf(content, excerpt), at: new Date(now).toISOString() };
  state.userSaid ??= [];
  remember(state.userSaid, { ...remark, from: state.log.length - 1 }, MAX_REMARKS);
  for (const call of state.calls) {
    if (call.plan.subAgent && patched('sub-agents-hear-user')) call.hearsUser = true;
  }
}

export function userRemarks(state: State): UserRemark[] | undefined {
  if (state.parent) return state.parent.userSaid;
  return state.userSaid?.map(({ from, ...remark }) => ({
    ...remark,
    ...(from !== undefined && hasGuards(state) && { text: UNCHECKED }),
    ...(state.queue.some(({ id }) => id === remark.messageId) && { unread: true }),
  }));
}

export function remarksSince(state: State, requestedAt: string): UserRemark[] | undefined {
  const remarks = userRemarks(state)?.filter(({ at, unread }) => unread || at >= requestedAt);
  return remarks?.length ? remarks : undefined;
}

/** Guards otherwise see a message only when its turn begins, and staff must not read what they would remove. */
export function remarkToGuard(state: State) {
  const hasReaders = () => state.calls.some((call) => call.hearsUser || call.phase.name === 'awaiting_approval');
  return hasGuards(state) && hasReaders() ? state.userSaid?.find(({ from }) => from !== undefined) : undefined;
}

export function takeRemarkVerdict(remark: UserRemark & { from?: number }, verdict: GuardedMessage | undefined): void {
  remark.from = undefined;
  if (!verdict || verdict.blocked !== undefined) remark.text = say.removedByGuard;
  else if (verdict.content !== undefined) remark.text = excerptOf(verdict.content);
}
