import type { z } from 'zod';
import type { ConversationEvent } from '../../client/events/events.ts';
import { type Approval, previewedFor } from '../../contract/approvals.ts';
import type { ConversationState } from '../../contract/conversations.ts';
import { MASK } from '../../contract/paths.ts';
import type { PolicyRule } from '../../contract/policy.ts';
import { sameUser } from '../../contract/user.ts';
import type { WaitingCall } from '../../contract/waiting.ts';
import { FOLLOW_UP_PREFIX, type HandOff } from '../../contract/waking.ts';
import type { Caller } from '../http/route.ts';
import * as schemas from '../http/schemas.ts';
import type { Reveal } from '../options.ts';

/** An event as the HTTP API sends it: without what is for operators, or what the agent does not reveal. */
export type FrontEndEvent = z.infer<typeof schemas.event>;

const reveals = (rule: Reveal['arguments'], tool: string): boolean =>
  typeof rule === 'object' ? rule.includes(tool) : rule === true;

const revealsArguments = (reveal: Reveal, tool: string): boolean =>
  reveals(reveal.arguments, tool) && !reveal.never?.includes(tool);

/** A job's `completionId` is what its webhook is trusted by. */
export function waitingCallForUser(call: WaitingCall, reveal: Reveal = {}): z.infer<typeof schemas.waitingCall> {
  if (call.kind !== 'job') return call;
  return { ...call, completionId: undefined, input: revealsArguments(reveal, call.tool) ? call.input : undefined };
}

/** The backend's scheduled events are not the user's to know of, and neither is a follow-up's note. */
export const followUpsOf = ({ scheduled }: ConversationState): z.infer<typeof schemas.followUp>[] =>
  scheduled.filter(({ from }) => from === 'follow_up').map(({ id, at }) => ({ id, at }));

export const handOffForUser = ({ to, by, since, expiresAt }: HandOff): HandOff => ({ to, by, since, expiresAt });

/** The user sees what they are asked to confirm. Who else voted, and what approvers are shown, is not for them. */
export function approvalForRequester(whole: Approval, reveal: Reveal = {}): Approval {
  const approval = previewedFor('user', whole);
  const votes = approval.votes.filter(({ approver }) => sameUser(approver, approval.requester));
  const confirms = approval.needs.includes('user');
  // Where a tenant's budget stands tells of other people's spending.
  const budgets = approval.budgets?.filter(({ per }) => reveal.rules || (confirms && per !== 'tenant'));
  const shown = { ...approval, votes, budgets: budgets?.length ? budgets : undefined };
  if (confirms) return shown;
  const { preview: _preview, terms: _terms, editable: _editable, untrusted: _read, origins: _origins, ...rest } = shown;
  return { ...rest, input: undefined };
}

/** The kind says why nothing happened. The name would tell a user which check to get around. */
const withShownRule = <Body extends { rule?: PolicyRule }>(body: Body, reveal: Reveal): Body =>
  body.rule && !reveal.rules ? { ...body, rule: { kind: body.rule.kind } } : body;

export function withoutHidden(event: ConversationEvent, reveal: Reveal): object | undefined {
  switch (event.type) {
    case 'thinking':
      return reveal.thinking ? event : undefined;
    case 'reply':
      return reveal.thinking ? event : { ...event, thinking: '' };
    case 'call_requested':
    case 'call_started':
      return revealsArguments(reveal, event.tool) ? event : { ...event, input: undefined };
    case 'call_waiting':
      return { ...event, call: waitingCallForUser(event.call, reveal) };
    // An agent's `reveal` says nothing of its sub-agents' tools.
    case 'sub_agent_waiting':
      return { ...event, call: waitingCallForUser(event.call) };
    // The backend's events show only as the cause of a turn.
    case 'told':
      return event.reply ? event : undefined;
    case 'joined':
      return event.into === undefined ? undefined : event;
    case 'scheduled':
      return event.news.from === 'follow_up' ? event : undefined;
    case 'unscheduled':
      return event.turnId.startsWith(FOLLOW_UP_PREFIX) ? event : undefined;
    case 'handed_off':
      return { ...event, handOff: handOffForUser(event.handOff) };
    case 'staff_message':
      return { ...event, by: undefined };
    case 'handed_back':
      return { ...event, expired: !event.by, by: undefined, note: undefined };
    case 'call_finished': {
      // A budget's refusal names it, and says what is left.
      const hasResult = reveals(reveal.results, event.tool) && (reveal.rules || event.rule?.kind !== 'budget');
      return withShownRule(hasResult || event.isAnswer ? event : { ...event, result: undefined }, reveal);
    }
    case 'message_guarded':
    case 'approval_settled':
      return withShownRule(event, reveal);
    case 'turn_finished':
      return { ...event, result: withShownRule(event.result, reveal) };
    case 'approval_requested':
    case 'sub_agent_approval':
      return { ...event, approval: approvalForRequester(event.approval, reveal) };
    default:
      return event;
  }
}

/** The log masks secret fields, but nobody can confirm what they cannot see. */
async function withExactInput({ client }: Caller, event: ConversationEvent): Promise<ConversationEvent> {
  if (event.type !== 'approval_requested' && event.type !== 'sub_agent_approval') return event;
  const { id, needs, input } = event.approval;
  const open = needs.includes('user') && JSON.stringify(input).includes(MASK) && (await client.approvals.get(id));
  return open ? { ...event, approval: { ...event.approval, input: open.input } } : event;
}

export async function* forFrontEnd(
  caller: Caller,
  agent: string,
  events: AsyncIterable<ConversationEvent>,
): AsyncGenerator<FrontEndEvent> {
  for await (const event of events) {
    const shown = withoutHidden(await withExactInput(caller, event), caller.agents.get(agent) ?? {});
    const own = event.type === 'approval_voted' && sameUser(event.approver, caller.user) && { own: true };
    if (shown) yield schemas.event.parse({ ...shown, ...own });
  }
}
