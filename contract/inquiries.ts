// What the inbox asks of a worker. Each question is a short workflow, as only a worker has the definitions.
import { type Need, unmetNeeds } from './approvals.ts';
import type { RunPlan } from './plans.ts';
import type { Approver } from './user.ts';

/** The `edit` query. */
export interface EditRequest {
  approvalId: string;
  editor: Approver;
}

export interface EditPreview {
  /** What approving with this edit does: it counts as a plain vote, releases the call, or opens a new approval. */
  effect: 'unchanged' | 'runs' | 'asks_again';
  /** As parsed, with defaults. */
  input: unknown;
  preview?: string;
  terms?: unknown;
  /** Whose approval the edited call needs. */
  needs: Need[];
}

export const EDIT_IN_DOUBT =
  'An earlier attempt may have taken effect, so the arguments cannot change. Approve or deny.';

/** Only the editor's own vote counts for new arguments, and not if those have terms that the editor has not approved. */
export const editAsksAgain = (before: RunPlan, after: RunPlan, editor: Approver, requester: Approver): boolean =>
  after.gate !== undefined &&
  (after.terms?.digest !== before.terms?.digest || unmetNeeds(after.gate.needs, [editor], requester).length > 0);

/** The names that a worker knows. */
export interface WorkerNames {
  agents: { name: string; tools: { name: string; subAgent?: { name: string } }[] }[];
  budgets: {
    name: string;
    per: 'conversation' | 'user' | 'tenant';
    windowMs?: number;
    /** Its limit is a function of the user. */
    limitVaries: boolean;
  }[];
}
