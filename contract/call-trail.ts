// What became of a call that needed approval. The log and the record give the same entries, so one reader serves both.
import type { Approval, ApprovalOutcome, Decision } from './approvals.ts';
import type { CallOutcome, CloseReason } from './log.ts';
import type { PolicyRule } from './policy.ts';
import type { RecordEntry, RecordEntryOf } from './record-entries.ts';
import { sameUser } from './user.ts';
import type { Settlement } from './writes.ts';

/** An approval with the decisions that counted, oldest first. An edit is a decision with `input` and `preview`. */
export interface DecidedApproval extends Approval {
  outcome: ApprovalOutcome | 'pending';
  settledAt?: string;
  decisions: (Pick<Decision, 'verdict' | 'approver' | 'reason' | 'input'> & { preview?: string; at: string })[];
  /** It was on a branch that a workflow reset abandoned. */
  abandoned?: boolean;
  /** It was approved, and the call was then edited in a later approval. */
  editedLater?: boolean;
}

export interface CallEnding {
  /** How the call ended, once it has. */
  callOutcome?: CallOutcome;
  /** What an operator found, if the call's outcome is unknown. */
  callSettled?: Settlement['outcome'];
  /** The kind of rule that kept it from running. */
  stoppedBy?: PolicyRule['kind'];
  /** Set if its conversation ended before it did. */
  closeReason?: CloseReason;
}

export interface CallTrail extends CallEnding {
  /** Oldest first. An edit, new terms or a budget can each add one. */
  approvals: DecidedApproval[];
}

const iso = (at: number): string => new Date(at).toISOString();

/** A change to a secret is masked, and shows only in what it led to. */
export const changesArguments = (
  { decision, result, preview }: RecordEntryOf<'decision'>,
  { input }: Approval,
): boolean =>
  decision.verdict === 'approve' &&
  decision.input !== undefined &&
  (preview !== undefined || result.outcome === 'replaced' || JSON.stringify(decision.input) !== JSON.stringify(input));

function takeDecision(approval: DecidedApproval, entry: RecordEntryOf<'decision'>): void {
  const [{ verdict, approver, reason, input }, at] = [entry.decision, iso(entry.at)];
  if (!verdict || !approver) return;
  approval.decisions.push({ verdict, approver, reason, input, preview: entry.preview, at });
  if (verdict === 'approve' && !approval.votes.some((vote) => sameUser(vote.approver, approver)))
    approval.votes.push({ approver, reason, at });
}

/** The trail of the call that this approval was for. Secret arguments are masked, as in the entries. */
export async function traceCall(entries: AsyncIterable<RecordEntry>, id: string): Promise<CallTrail | undefined> {
  /** By call id, which a model may use again once the call has ended. */
  const open = new Map<string, CallTrail>();
  const approvals = new Map<string | undefined, DecidedApproval>();
  let trail: CallTrail | undefined;
  let writeId: string | undefined;
  for await (const entry of entries) {
    if (entry.type === 'approval_requested') {
      const { approval } = entry;
      const own = open.get(approval.callId) ?? { approvals: [] };
      const pending: DecidedApproval = { ...approval, votes: [...approval.votes], outcome: 'pending', decisions: [] };
      own.approvals.push(pending);
      open.set(approval.callId, own);
      approvals.set(approval.id, pending);
      if (approval.id === id) trail = own;
    } else if (entry.type === 'staff_preview') {
      Object.assign(approvals.get(entry.approvalId) ?? {}, { staffPreview: entry.staffPreview });
    } else if (entry.type === 'approval_settled') {
      Object.assign(approvals.get(entry.approvalId) ?? {}, { outcome: entry.outcome, settledAt: iso(entry.at) });
    } else if (entry.type === 'decision' && entry.result.status === 'recorded') {
      const approval = approvals.get(entry.decision.approvalId);
      if (!approval) continue;
      takeDecision(approval, entry);
      for (const earlier of changesArguments(entry, approval) ? (open.get(approval.callId)?.approvals ?? []) : [])
        if (earlier !== approval && earlier.outcome === 'approved') earlier.editedLater = true;
    } else if (entry.type === 'call_finished') {
      Object.assign(open.get(entry.callId) ?? {}, { callOutcome: entry.outcome, stoppedBy: entry.rule?.kind });
      open.delete(entry.callId);
    } else if (entry.type === 'write_unknown') {
      const [first] = trail?.approvals ?? [];
      if (first?.callId === entry.write.callId && first.turnId === entry.write.turnId) writeId ??= entry.write.id;
    } else if (entry.type === 'settlement' && entry.result.status === 'recorded') {
      if (trail && writeId !== undefined && entry.settlement.writeId === writeId)
        trail.callSettled = entry.settlement.outcome;
    } else if (entry.type === 'closed' && trail) {
      // A terminated conversation's endings are written out before its `closed`, and all have that entry's time.
      const last = trail.approvals.at(-1);
      if (!last?.settledAt || last.settledAt === iso(entry.at)) trail.closeReason = entry.reason;
    }
  }
  return trail;
}
