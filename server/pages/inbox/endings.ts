// What the history view says became of an approval or an unknown write.
import type { Approval, ApprovalOutcome, Decision } from '../../../contract/approvals.ts';
import type { CallOutcome } from '../../../contract/log.ts';
import type { Settlement, UnknownWrite } from '../../../contract/writes.ts';

export interface PastApproval extends Approval {
  outcome: ApprovalOutcome;
  settledAt?: string;
  decisions: (Pick<Decision, 'verdict' | 'approver' | 'reason'> & { at: string })[];
  callOutcome?: CallOutcome;
  callSettled?: Settlement['outcome'];
  abandoned?: boolean;
}

export interface PastWrite extends UnknownWrite {
  settlement?: Pick<Settlement, 'outcome' | 'operator' | 'note'> & { at: string };
}

export interface Ending {
  label: string;
  text: string;
  tone: 'good' | 'bad' | 'warn' | 'neutral';
}

const NOT_APPROVED: Record<Exclude<ApprovalOutcome, 'approved'>, Ending> = {
  denied: { label: 'Denied', text: 'Denied. The call did not run.', tone: 'neutral' },
  expired: { label: 'Expired', text: 'It was not approved in time. The call did not run.', tone: 'neutral' },
  withdrawn: { label: 'Withdrawn', text: 'The request was withdrawn before it could run.', tone: 'neutral' },
  replaced: {
    label: 'Replaced',
    text: 'The arguments or the terms changed, so it did not run as shown here.',
    tone: 'neutral',
  },
};

const DONE: Ending = { label: 'Done', text: 'Approved, and the call succeeded.', tone: 'good' };
const FAILED: Ending = { label: 'Failed', text: 'Approved, but the call failed.', tone: 'bad' };
const NOT_RUN: Ending = { label: 'Not run', text: 'Approved, but the call did not run.', tone: 'warn' };
const UNFINISHED: Ending = { label: 'Approved', text: 'Approved. The call has not ended yet.', tone: 'neutral' };

const AFTER_APPROVAL: Partial<Record<CallOutcome, Ending>> = {
  ok: DONE,
  repeat: { ...DONE, text: 'Approved. The same write had already been made, and was not made again.' },
  error: FAILED,
  unavailable: FAILED,
  unknown: { label: 'Unknown', text: 'Approved, and nobody knows whether the call took effect.', tone: 'warn' },
};

const FOUND: Record<Settlement['outcome'], Ending> = {
  applied: { label: 'Happened', text: 'An operator found that it happened.', tone: 'good' },
  not_applied: { label: 'Did not happen', text: 'An operator found that it did not happen.', tone: 'neutral' },
};

const RESET: Ending = { label: 'Reset', text: 'The conversation was reset before this was settled.', tone: 'warn' };

export function endingOfApproval({ outcome, callOutcome, callSettled }: PastApproval): Ending {
  if (outcome !== 'approved') return NOT_APPROVED[outcome];
  if (callSettled)
    return { ...FOUND[callSettled], text: `Approved, and the call gave no answer. ${FOUND[callSettled].text}` };
  return callOutcome ? (AFTER_APPROVAL[callOutcome] ?? NOT_RUN) : UNFINISHED;
}

export const endingOfWrite = ({ settlement }: PastWrite): Ending => (settlement ? FOUND[settlement.outcome] : RESET);
