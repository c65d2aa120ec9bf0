import type { z } from 'zod';
import type { AttachedFile } from '../../../../client/events/attachments.ts';
import type { Citation } from '../../../../client/events/citations.ts';
import type { ApprovalOutcome } from '../../../../contract/approvals.ts';
import type { CallOutcome } from '../../../../contract/log.ts';
import type { PolicyRule } from '../../../../contract/policy.ts';
import type { event } from '../../../http/schemas.ts';

export type ChatEvent = z.infer<typeof event>;

export type EventOf<Type extends ChatEvent['type']> = Extract<ChatEvent, { type: Type }>;

export type ShownApproval = EventOf<'approval_requested'>['approval'];

interface Placed {
  key: string;
  at: string;
}

export interface MessageItem extends Placed {
  kind: 'message';
  turnId: string;
  cursor: number;
  text: string;
  attachments: AttachedFile[];
  /** The agent has yet to read it. */
  isQueued: boolean;
  isBlocked?: boolean;
}

export interface ReplyItem extends Placed {
  kind: 'reply';
  turnId: string;
  text: string;
  thinking?: string;
  citations?: Citation[];
  /** What had been written when the user stopped it. The conversation does not keep it. */
  isStopped?: boolean;
}

/** A call's latest approval. */
export interface Asked {
  approval: ShownApproval;
  /** The one whose preview and arguments describe the call, if the user was shown any that still do. */
  shown?: ShownApproval;
  isConfirmed?: boolean;
  deniedBy?: 'user' | 'staff';
  outcome?: ApprovalOutcome;
  /** It took the place of an earlier one, after an edit or a change of terms. */
  isChanged?: boolean;
}

/** `input` and `result` are there only if the agent lets front ends see them. */
export interface CallItem extends Placed {
  kind: 'call';
  turnId: string;
  tool: string;
  state: 'requested' | 'running' | 'waiting' | 'retrying' | CallOutcome;
  input?: unknown;
  result?: string;
  progress?: string;
  rule?: PolicyRule;
  bySubAgent?: boolean;
  /** It was copied into a fork, which does not learn what became of it. */
  isCopy?: boolean;
  asked?: Asked;
  /** The unknown writes that it left. */
  writeIds: string[];
}

export interface QuestionItem extends Placed {
  kind: 'question';
  call: EventOf<'call_waiting'>['call'];
  isOver?: boolean;
  answer?: string;
}

export interface StaffItem extends Placed {
  kind: 'staff';
  text: string;
}

/** What the user can do next: write these words, start afresh, or look at the chat that this one came from. */
export type NextStep = { say: string; label: string } | { newChat: true } | { sourceId: string };

export interface Notice {
  text: string;
  isTrouble?: boolean;
  next?: NextStep;
}

export type NoticeItem = Placed & Notice & { kind: 'notice' };

export type Item = MessageItem | ReplyItem | CallItem | QuestionItem | StaffItem | NoticeItem;

export const isUnderWay = ({ state }: CallItem): boolean =>
  ['requested', 'running', 'waiting', 'retrying'].includes(state);

export const awaitsApproval = (call: CallItem): boolean => isUnderWay(call) && !!call.asked && !call.asked.outcome;

/** Changes the last item with this key. Gives the same list if there is none. */
export function change<Kind extends Item>(items: Item[], key: string, patch: (item: Kind) => Partial<Kind>): Item[] {
  const index = items.findLastIndex((item) => item.key === key);
  const item = items[index] as Kind | undefined;
  return item ? items.with(index, { ...item, ...patch(item) }) : items;
}
