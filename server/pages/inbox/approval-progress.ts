import { type Approval, describeTenant, mayDecide, type Need, unmetNeeds } from '../../../contract/approvals.ts';
import { type Approver, sameUser } from '../../../contract/user.ts';

const votersOf = ({ votes }: Approval) => votes.map(({ approver }) => approver);

export const hasVoted = (approval: Approval, user: Approver): boolean =>
  votersOf(approval).some((voter) => sameUser(voter, user));

/** Central staff serve many tenants, whose users can have the same id. */
export const requesterName = ({ requester: { id, tenant } }: Pick<Approval, 'requester'>, user: Approver): string =>
  tenant === user.tenant || tenant === undefined ? id : `${id} (${tenant})`;

/** Only decides which buttons to show. The workflow judges every decision. */
export const canDecide = ({ needs, requester }: Approval, user: Approver): boolean => mayDecide(user, needs, requester);

export function progressOf(approval: Approval, need: Need): { given: number; needed: number } {
  const voters = votersOf(approval).filter((voter) => mayDecide(voter, [need], approval.requester));
  return { given: voters.length, needed: need === 'user' ? 1 : need.count };
}

/** For example "1 more approval from finance and the requester’s confirmation". */
export function stillNeeded(approval: Approval): string {
  return unmetNeeds(approval.needs, votersOf(approval), approval.requester)
    .map((need) => {
      if (need === 'user') return 'the requester’s confirmation';
      const { given, needed } = progressOf(approval, need);
      return `${needed - given} ${given ? 'more ' : ''}approval${needed - given === 1 ? '' : 's'} from ${need.role}${describeTenant(need)}`;
    })
    .join(' and ');
}
