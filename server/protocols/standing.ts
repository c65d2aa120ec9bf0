// What a conversation waits for, as its user may see it.
import type { z } from 'zod';
import type { ConversationState } from '../../contract/conversations.ts';
import type { Caller } from '../http/route.ts';
import * as schemas from '../http/schemas.ts';
import { approvalForRequester, waitingCallForUser } from '../streaming/front-end-view.ts';

export type ShownApproval = z.infer<typeof schemas.approval>;
export type ShownCall = z.infer<typeof schemas.waitingCall>;

export interface Waits {
  approvals: ShownApproval[];
  waitingCalls: ShownCall[];
}

export const countOf = ({ approvals, waitingCalls }: Waits): number => approvals.length + waitingCalls.length;

/** A user is shown no vote but their own. */
export const awaitsUser = ({ needs, votes }: ShownApproval): boolean => needs.includes('user') && votes.length === 0;

/** An agent's `reveal` says nothing of its sub-agents' tools. */
export function waitsOf({ agents }: Caller, own: ConversationState, subAgents: ConversationState[] = []): Waits {
  const each = [own, ...subAgents].map((state) => ({ state, reveal: state === own ? agents.get(own.agent) : {} }));
  return {
    approvals: each.flatMap(({ state, reveal }) =>
      state.approvals.map((one) => schemas.approval.parse(approvalForRequester(one, reveal))),
    ),
    waitingCalls: each.flatMap(({ state, reveal }) =>
      state.waitingCalls.map((one) => schemas.waitingCall.parse(waitingCallForUser(one, reveal))),
    ),
  };
}

/** Those that hold a turn up until the user, or their page, answers. */
export const asksIn = ({ approvals, waitingCalls }: Waits): Waits => ({
  approvals: approvals.filter((one) => awaitsUser(one) && !one.background && !one.held),
  waitingCalls: waitingCalls.filter(({ kind, background }) => kind !== 'job' && !background),
});
