import type { Approval, ApprovalOutcome } from './approvals.ts';
import type { Approver } from './user.ts';
import type { UnknownWrite } from './writes.ts';

/** Who settled an approval, and why. */
export interface SettledBy {
  /** Who gave the last approval, the denial or the edit. Absent if the approval expired or was withdrawn. */
  decidedBy?: Approver;
  /** That person's own words, if they gave any. With no person, what ended the wait. */
  reason?: string;
}

export type NoticeBody =
  | {
      type: 'approval_requested' | 'approval_reminder';
      approval: Approval;
      /** Where the user must confirm too, a role's own preview. It is not for the user. */
      staffPreview?: string;
    }
  | ({ type: 'approval_settled'; approval: Approval; outcome: ApprovalOutcome } & SettledBy)
  | { type: 'write_unknown'; write: UnknownWrite };

/** What the notifier is told, at least once: `id` is the same on every delivery. Secret fields are masked. */
export type Notice = NoticeBody & { id: string; at: string };
