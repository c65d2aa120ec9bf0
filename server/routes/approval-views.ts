// What each caller is shown of an approval.
import { type Approval, mayDecide, previewedFor } from '../../contract/approvals.ts';
import type { CallTrail, DecidedApproval } from '../../contract/call-trail.ts';
import type { InboxApproval } from '../../contract/record.ts';
import { sameUser } from '../../contract/user.ts';
import type { Caller } from '../http/route.ts';
import * as schemas from '../http/schemas.ts';
import { approvalForRequester } from '../streaming/front-end-view.ts';

/** Staff see one another's votes, and their own preview. A customer who must confirm the same call does not. */
export const shownTo = ({ user, agents }: Caller, one: Approval): Approval =>
  sameUser(user, one.requester) ? approvalForRequester(one, agents.get(one.agent)) : previewedFor('staff', one);

export function withoutEnding(
  one: DecidedApproval & Partial<Pick<InboxApproval, 'callOutcome' | 'callSettled' | 'user'>>,
): Approval {
  const { outcome: _o, decisions: _d, callOutcome: _c, callSettled: _s, user: _u, ...approval } = one;
  return approval;
}

/** A requester sees nobody's decision but their own. */
export function decidedShownTo(caller: Caller, one: DecidedApproval): DecidedApproval {
  const { outcome, requester } = one;
  const decisions = one.decisions
    .filter(({ approver }) => !sameUser(caller.user, requester) || sameUser(approver, requester))
    .map(({ verdict, approver, reason, input, preview, at }) => ({ verdict, approver, reason, input, preview, at }));
  return { ...shownTo(caller, withoutEnding(one)), outcome, decisions };
}

/** Whoever could decide one of a call's approvals may follow the call. The grounds of the others are not for them. */
export function trailShownTo(caller: Caller, trail: CallTrail) {
  const isTheirs = ({ needs, requester }: Approval) => mayDecide(caller.user, needs, requester);
  if (!trail.approvals.some(isTheirs)) return undefined;
  const approvals = trail.approvals.map((one) => {
    if (isTheirs(one)) return decidedShownTo(caller, one);
    const { terms: _t, budgets: _b, origins: _o, staffPreview: _p, ...rest } = one;
    return decidedShownTo(caller, rest);
  });
  return schemas.callTrail.parse({ ...trail, approvals });
}
