import type { Approval, ApprovalOutcome } from './approvals.ts';
import type { UnknownWrite } from './writes.ts';

export type NoticeBody =
  | {
      type: 'approval_requested' | 'approval_reminder';
      approval: Approval;
      /** Where the user must confirm too, a role's own preview. It is not for the user. */
      staffPreview?: string;
    }
  | { type: 'approval_settled'; approval: Approval; outcome: ApprovalOutcome }
  | { type: 'write_unknown'; write: UnknownWrite };

/** What the notifier is told, at least once: `id` is the same on every delivery. Secret fields are masked. */
export type Notice = NoticeBody & { id: string; at: string };
