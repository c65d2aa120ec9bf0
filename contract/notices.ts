import type { Approval, ApprovalOutcome } from './approvals.ts';
import type { TurnResult } from './turns.ts';
import type { Approver } from './user.ts';
import type { WaitingCall } from './waiting.ts';
import type { HandOff } from './waking.ts';
import type { UnknownWrite } from './writes.ts';

/** Who settled an approval, and why. */
export interface SettledBy {
  /** Who gave the last approval, the denial or the edit. Absent if the approval expired or was withdrawn. */
  decidedBy?: Approver;
  /** That person's own words, if they gave any. With no person, what ended the wait. */
  reason?: string;
}

/** What began a turn that the user did not ask for. `call` is the outcome of a call in the background. */
export type TurnCause = 'backend' | 'follow_up' | 'call' | 'hand_back';

/** `conversationId` is that of the conversation at the top, which the user knows. */
export interface NoticeSubject {
  conversationId: string;
  agent: string;
  user: Approver;
}

export type NoticeBody =
  | {
      type: 'approval_requested' | 'approval_reminder';
      approval: Approval;
      /** Where the user must confirm too, a role's own preview. It is not for the user. */
      staffPreview?: string;
    }
  | ({ type: 'approval_settled'; approval: Approval; outcome: ApprovalOutcome } & SettledBy)
  | { type: 'write_unknown'; write: UnknownWrite }
  /** A turn that nobody asked for has ended, so nobody may be looking. `text` is cut at 20,000 characters. */
  | ({ type: 'answer'; cause: TurnCause } & NoticeSubject & Pick<TurnResult, 'turnId' | 'status' | 'reason' | 'text'>)
  | ({ type: 'question'; call: WaitingCall } & NoticeSubject)
  | ({ type: 'handed_off'; handOff: HandOff } & NoticeSubject)
  /** Without `by`, the hand-off expired. */
  | ({ type: 'handed_back'; by?: Approver } & NoticeSubject)
  /** The user or staff have written during a hand-off. The text is in the conversation. */
  | ({ type: 'hand_off_message'; from: 'user' | 'staff'; messageId: string; handOff: HandOff } & NoticeSubject);

/** What the notifier is told, at least once: `id` is the same on every delivery. Secret fields are masked. */
export type Notice = NoticeBody & { id: string; at: string };
