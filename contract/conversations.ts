import type { Approval, Denial, UserRemark } from './approvals.ts';
import type { Beginning } from './beginning.ts';
import type { Allowance } from './budgets.ts';
import type { HeldContent } from './content.ts';
import { DESCRIPTION_MEMO, type Description, labelTags } from './description.ts';
import type { CloseReason } from './log.ts';
import type { SearchAttributeName } from './names.ts';
import { tag, userTag } from './tags.ts';
import type { TurnResult } from './turns.ts';
import type { Caps, Spend, Usage } from './usage.ts';
import type { Approver, User } from './user.ts';
import type { WaitingCall } from './waiting.ts';
import type { HandOff, ScheduledNews } from './waking.ts';
import type { Blocker, UnknownWrite } from './writes.ts';

export type WhenBusy = 'queue' | 'interrupt' | 'refuse' | 'steer';

/** The `message` signal. The message's id is also its turn's id. */
export interface IncomingMessage {
  messageId: string;
  content: HeldContent;
  whenBusy?: WhenBusy;
  /** What the application says about the message. The model reads it as the runtime's words. */
  context?: string;
  /** The start of the text, for approvers, where `content` is held in segments. */
  excerpt?: string;
  traceparent?: string;
  sealedToken?: string;
}

/** What a sub-agent keeps getting from its parent, by the `inherit` signal. */
export interface Inheritance {
  blockers: Blocker[];
  /** The sub-agent's unknown writes that the parent has taken over, by id. */
  takenOver: string[];
  /** Since when the parent has been in a later run than the one that started the sub-agent. */
  detachedAt?: number;
  /** What the user has said meanwhile, and whether approvals wait for the model at the top to answer it. */
  userSaid?: UserRemark[];
  held?: boolean;
  sealedToken?: string;
}

export interface Parent extends Inheritance {
  id: string;
  rootId: string;
  /** How many more levels of sub-agents it may start. */
  depth: number;
  /** The sub-agent's share of what the parent may still spend. */
  budget: Caps;
  seed: string;
  /** The parent's call that the sub-agent answers. Absent if release 1 started it. */
  call?: Pick<UnknownWrite, 'turnId' | 'callId' | 'tool'> & { idempotencyKey?: string };
  denials?: Denial[];
  /** The untrusted tools that the parent's model had read when it wrote the task. */
  untrusted?: string[];
  /** The agents above whose guards on calls and results also hold here. */
  guardedBy?: string[];
  dollarLimits?: Allowance[];
}

export interface ConversationInput {
  agent: string;
  user: User;
  /** The only message: the conversation closes once it is answered. */
  question?: IncomingMessage;
  description?: Description;
  beginning?: Beginning;
  parent?: Parent;
}

export interface ConversationOutput {
  reason: CloseReason;
  /** The result of the only turn, if the conversation was started with a question. */
  result?: TurnResult;
  spend: Spend;
  /** In a sub-agent: the untrusted tools that it read, and whether its output can carry nothing of them. */
  untrusted?: string[];
  plainOutput?: boolean;
  /** In a sub-agent: what people denied it. */
  denials?: Denial[];
}

export type ConversationStatus =
  'idle' | 'working' | 'waiting' | 'awaiting_approval' | 'handed_off' | 'needs_attention';

/** The `state` query. */
export interface ConversationState extends Description {
  id: string;
  agent: string;
  user: User;
  /** The conversation that it is a fork of. */
  forkedFrom?: string;
  status: ConversationStatus | 'closed';
  /** The turn under way. */
  turnId?: string;
  queuedMessages: number;
  approvals: Approval[];
  /** @internal By approval. `Conversation.state()` leaves these out, because applications show it to the user. */
  staffPreviews?: Record<string, string>;
  unknownWrites: UnknownWrite[];
  waitingCalls: WaitingCall[];
  /** Events and follow-ups that are not due yet, the earliest first. */
  scheduled: ScheduledNews[];
  handOff?: HandOff;
  /** The user's messages that guards have yet to see, by id. Show staff none of their text. */
  unguarded?: string[];
  /** The untrusted tools whose results the model has read, if any. */
  untrusted?: string[];
  usage: Usage;
  /** Why no turn can be answered at present, such as an agent that the worker does not have. */
  problem?: Problem;
  /** The position after the latest event. */
  cursor: number;
}

export interface Problem {
  reason: string;
  detail: string;
}

/** Lets a client tell whose conversation it is without a worker. */
export interface ConversationMemo {
  agent: string;
  user: Approver;
  parentId?: string;
  forkedFrom?: string;
}

export const identityOf = ({ id, tenant }: Approver): Approver => (tenant === undefined ? { id } : { id, tenant });

/** The options that every start of a conversation workflow shares. */
export function startOptions({ agent, user, question, parent, description, beginning }: ConversationInput) {
  const memo: ConversationMemo = {
    agent,
    user: identityOf(user),
    parentId: parent?.id,
    forkedFrom: beginning?.sourceId,
  };
  const waitingFor = [...(question ? ['turn'] : []), ...labelTags(description?.labels)].sort();
  const searchAttributes: Partial<Record<SearchAttributeName, string[]>> = {
    SteadyhandAgent: [agent],
    SteadyhandUser: [userTag(user)],
    SteadyhandStatus: [question ? 'working' : 'idle'],
    ...(waitingFor.length > 0 && { SteadyhandWaitingFor: waitingFor }),
    ...(user.tenant !== undefined && { SteadyhandTenant: [tag(user.tenant)] }),
    ...(parent && { SteadyhandOwner: [tag(parent.id)] }),
  };
  return {
    memo: { steadyhand: memo, ...(description && { [DESCRIPTION_MEMO]: description }) },
    searchAttributes,
    staticSummary: `${parent ? 'Sub-agent' : 'Conversation with'} \`${agent}\``,
    // Activities and children inherit this, so one busy tenant or user cannot starve the others.
    priority: { fairnessKey: user.tenant === undefined ? userTag(user) : tag(user.tenant) },
  };
}
