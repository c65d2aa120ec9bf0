import type { BudgetOverrun } from './budgets.ts';
import type { Editable, Origin } from './policy.ts';
import { type Approver, sameUser } from './user.ts';

/**
 * Whose approval a call needs: the conversation's own user, or `count` distinct holders of a role. They are of the
 * requester's tenant, unless `tenant` names another; null stands for people who have none.
 */
export type Need = 'user' | { role: string; count: number; tenant?: string | null };

export interface Vote {
  approver: Approver;
  at: string;
  reason?: string;
}

/** One call waiting for people. */
export interface Approval {
  id: string;
  conversationId: string;
  /** Differs from `conversationId` when a sub-agent asks. */
  rootConversationId: string;
  agent: string;
  turnId: string;
  callId: string;
  tool: string;
  /** Exactly what will run: as parsed, with defaults. */
  input: unknown;
  /** What the rule's `describe` says is about to happen. */
  preview?: string;
  /**
   * Where the user must confirm too, a role's own preview, which is not for the user. `client.approvals` gives it in
   * `get`, `list()` and `list({ tenant })`. In a list for staff, the inbox and the HTTP API, it replaces `preview`.
   * Notices have it beside `approval`, and the audit as `staff_preview`. The state and events never have it.
   */
  staffPreview?: string;
  requester: Approver;
  needs: Need[];
  votes: Vote[];
  background: boolean;
  requestedAt: string;
  expiresAt: string;
  /** The approval that this one took the place of, after an edit or a change of terms. */
  replaces?: string;
  /** What the tool's `terms` returned. The call runs only while they are the same. */
  terms?: unknown;
  /** What the approvers for each of `needs` may edit, in that order. Absent if all may edit everything. */
  editable?: Editable[];
  /** The budgets that the call would pass, as they stood at the time of asking. */
  budgets?: BudgetOverrun[];
  /** The untrusted tools, up to 20, whose results the model had read when it asked. */
  untrusted?: string[];
  /**
   * Where each string and number was first seen in the full log: up to 50, and no secret argument. Given if the agent
   * has an untrusted tool, the conversation is marked, or the tool has `sources` by field or from the user.
   */
  origins?: Origin[];
  /**
   * The user's messages since the request, and earlier ones that the model has yet to read: the latest 10, each cut at
   * 1,000 characters, as the guards leave them.
   */
  userSaid?: UserRemark[];
  /** The user has steered the conversation. Votes count, but the call runs only once the model has answered that. */
  held?: boolean;
}

/** The start of a message's text, as the agent's guards left it. */
export interface UserRemark {
  messageId: string;
  text: string;
  at: string;
  /** The model has not read it yet. */
  unread?: boolean;
}

export type ApprovalOutcome = 'approved' | 'denied' | 'expired' | 'withdrawn' | 'replaced';

/** What the model was told when people denied the call with this fingerprint. */
export interface Denial {
  fingerprint: string;
  text: string;
}

/** The `decision` signal. */
export interface Decision {
  approvalId: string;
  verdict: 'approve' | 'deny';
  approver: Approver;
  reason?: string;
  /** Edited arguments, whole. */
  input?: unknown;
  /** Makes sending the decision again harmless. */
  decisionId?: string;
}

/** What came of a decision. */
export interface DecisionResult {
  /**
   * - `recorded`: it counted.
   * - `already_settled`: it came too late, and `outcome` says why. A conversation remembers its last 200.
   * - `not_allowed`: the wrong role or tenant, the requester, or a second vote by one person.
   * - `invalid`: it is malformed, or an edit fails the schema, `sources`, `editable` or a guard.
   * - `not_found`: no such approval waits.
   * - `unconfirmed`: no worker has judged it yet. Ask again with the same `decisionId`.
   */
  status: 'recorded' | 'already_settled' | 'not_allowed' | 'invalid' | 'not_found' | 'unconfirmed';
  decisionId: string;
  /** Why the decision was not recorded. */
  detail?: string;
  /** Where the approval stands now. */
  outcome?: ApprovalOutcome | 'pending';
  /** The new approval, when an edit needs more than its editor's vote. */
  replacedBy?: string;
}

/** The tenant whose people can meet a need. */
export const tenantFor = (need: Need, requester: Approver): string | undefined =>
  need === 'user' || need.tenant === undefined ? requester.tenant : (need.tenant ?? undefined);

function qualifies(approver: Approver, need: Need, requester: Approver): boolean {
  if (need === 'user') return sameUser(approver, requester);
  return (
    approver.tenant === tenantFor(need, requester) &&
    approver.id !== requester.id &&
    !!approver.roles?.includes(need.role)
  );
}

/** Whether someone is of neither the requester's tenant nor one that a need names. */
export const isOutsider = ({ tenant }: Approver, needs: Need[], requester: Approver): boolean =>
  tenant !== requester.tenant && needs.every((need) => tenantFor(need, requester) !== tenant);

export const mayDecide = (approver: Approver, needs: Need[], requester: Approver): boolean =>
  needs.some((need) => qualifies(approver, need, requester));

/** The limits on an approver's edits: one for each need that they qualify for and that has one. All must be kept. */
export const editLimits = (
  approver: Approver,
  { needs, requester, editable }: Pick<Approval, 'needs' | 'requester' | 'editable'>,
) =>
  needs.flatMap((need, index): (false | string[])[] => {
    const limit = editable?.[index] ?? true;
    return limit !== true && qualifies(approver, need, requester) ? [limit] : [];
  });

/** A vote counts towards every need that its approver qualifies for, once per person. */
export function unmetNeeds(needs: Need[], approvers: Approver[], requester: Approver): Need[] {
  return needs.filter((need) => {
    const qualified = new Set(approvers.filter((one) => qualifies(one, need, requester)).map((one) => one.id));
    return qualified.size < (need === 'user' ? 1 : need.count);
  });
}

/** An approval as one of those who may decide it reads it: staff get their own preview, and the user never does. */
export function previewedFor(reader: 'user' | 'staff', { staffPreview, ...approval }: Approval): Approval {
  return reader === 'staff' && staffPreview !== undefined ? { ...approval, preview: staffPreview } : approval;
}

/** Follows a role's name where its holders are not of the requester's tenant. */
export const describeTenant = ({ tenant }: Exclude<Need, 'user'>): string =>
  tenant === undefined ? '' : tenant === null ? ' outside any tenant' : ` in tenant ${tenant}`;

export const describeNeeds = (needs: Need[]): string =>
  needs
    .map((need) => (need === 'user' ? 'the user' : `${need.count} of role ${need.role}${describeTenant(need)}`))
    .join(' and ');
