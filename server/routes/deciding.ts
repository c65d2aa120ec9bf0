import {
  type Approval,
  type Decision,
  type DecisionResult,
  describeNeeds,
  isOutsider,
  mayDecide,
} from '../../contract/approvals.ts';
import { conversationOf } from '../../contract/names.ts';
import { sameUser } from '../../contract/user.ts';
import { findConversation, renewToken } from '../auth/ownership.ts';
import { notFound, Problem } from '../http/problem.ts';
import type { Caller } from '../http/route.ts';

type Choice = Omit<Decision, 'approvalId' | 'approver'>;

const REFUSED = { already_settled: 409, not_allowed: 403, invalid: 422, not_found: 404 };

const alreadySettledDetail = (outcome: DecisionResult['outcome']): string =>
  outcome === 'pending' ? 'You have already approved. Someone else must.' : `The approval is already ${outcome}.`;

export function refusalOf({
  status,
  outcome,
  detail = alreadySettledDetail(outcome),
}: DecisionResult): Problem | undefined {
  if (status === 'recorded' || status === 'unconfirmed') return undefined;
  return new Problem(REFUSED[status], status, detail, { fields: { outcome } });
}

function requireMayDecide({ user }: Caller, { needs, requester }: Approval): void {
  if (mayDecide(user, needs, requester)) return;
  if (isOutsider(user, needs, requester)) throw notFound('approval', 'It belongs to another tenant.');
  const who = sameUser(user, requester) ? 'The requester' : 'This person';
  throw notFound('approval', `${who} may not decide it. It needs ${describeNeeds(needs)}.`);
}

/** The conversation that an approval or an unknown write belongs to, if it is in the caller's tenant or may be theirs to decide. */
export async function conversationInTenant(caller: Caller, scopedId: string, what: string, { orCentral = false } = {}) {
  const found = await findConversation(caller, conversationOf(scopedId) ?? '');
  if (!found) throw notFound(what);
  if (found.user.tenant !== caller.user.tenant && !orCentral) throw notFound(what, 'It belongs to another tenant.');
  return caller.client.conversations.get(found.id);
}

/** The approval while it waits. One that the caller may not decide is not found. */
export async function openApproval(
  caller: Caller,
  id: string,
  read: 'get' | 'poll' = 'get',
): Promise<Approval | undefined> {
  // Whether a role of another tenant counts is for the approval to say.
  await conversationInTenant(caller, id, 'approval', { orCentral: !!caller.user.roles?.length });
  const approval = await caller.client.approvals[read](id);
  if (approval) requireMayDecide(caller, approval);
  return approval;
}

/** Answers, from the record alone, a decision that can change nothing. */
async function resultFromAudit(caller: Caller, id: string, decisionId = '') {
  let approval: Approval | undefined;
  let result: DecisionResult = { status: 'already_settled', decisionId, outcome: 'pending' };
  for await (const record of caller.client.conversations.get(conversationOf(id) ?? '').audit()) {
    if (record.type === 'approval_requested' && record.approval.id === id) approval = record.approval;
    if (record.type === 'decision' && record.result.decisionId === decisionId && record.result.status === 'recorded') {
      result = record.result;
      break;
    }
    if (record.type === 'approval_settled' && record.approvalId === id) {
      result.outcome = record.outcome;
      break;
    }
  }
  if (!approval) throw notFound('approval');
  requireMayDecide(caller, approval);
  return { approval, result };
}

/** Every signal stays in history for good, so one is sent only for a caller whose decision can count. */
export async function decide(
  caller: Caller,
  id: string,
  choice: Choice,
): Promise<{ approval: Approval; result: DecisionResult }> {
  const { client, user } = caller;
  const approval = await openApproval(caller, id);
  const hasVoted = approval?.votes.some(({ approver }) => sameUser(approver, user));
  if (!approval || (hasVoted && choice.verdict === 'approve' && choice.input === undefined)) {
    return resultFromAudit(caller, id, choice.decisionId);
  }
  // An approver's token is never used.
  if (sameUser(user, approval.requester)) await renewToken(caller, approval.rootConversationId);
  const approver = { id: user.id, tenant: user.tenant, roles: user.roles };
  return { approval, result: await client.approvals.decide(id, { ...choice, approver }) };
}
