import { type Approval, describeTenant, mayDecide, type Need, tenantFor } from '../../../../contract/approvals.ts';
import { type Approver, sameUser } from '../../../../contract/user.ts';

type Votable = Pick<Approval, 'needs' | 'votes' | 'requester'>;

export const hasVoted = ({ votes }: Approval, user: Approver): boolean =>
  votes.some(({ approver }) => sameUser(approver, user));

/** Only decides which buttons to show. The workflow judges every decision. */
export const canDecide = ({ needs, requester }: Approval, user: Approver): boolean => mayDecide(user, needs, requester);

export interface Progress {
  need: Need;
  given: number;
  needed: number;
}

/** A vote counts towards every tier that its voter qualifies for, so of one role's tiers only the largest matters. */
export function progressOf({ needs, votes, requester }: Votable): Progress[] {
  const byVoters = new Map<string, Progress>();
  for (const need of needs) {
    const key = JSON.stringify(need === 'user' ? [] : [need.role, tenantFor(need, requester)]);
    const given = votes.filter(({ approver }) => mayDecide(approver, [need], requester)).length;
    const needed = Math.max(need === 'user' ? 1 : need.count, byVoters.get(key)?.needed ?? 0);
    byVoters.set(key, { need, given: Math.min(given, needed), needed });
  }
  return [...byVoters.values()];
}

/** For example "1 more approval from finance and the requester’s confirmation". Empty if nothing is missing. */
export function stillNeeded(approval: Votable): string {
  return progressOf(approval)
    .filter(({ given, needed }) => given < needed)
    .map(({ need, given, needed }) => {
      if (need === 'user') return 'the requester’s confirmation';
      const left = needed - given;
      return `${left} ${given ? 'more ' : ''}approval${left === 1 ? '' : 's'} from ${need.role}${describeTenant(need)}`;
    })
    .join(' and ');
}
