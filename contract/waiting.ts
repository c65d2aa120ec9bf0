import { scopedId } from './names.ts';
import type { RunPlan } from './plans.ts';
import { tag } from './tags.ts';
import type { Approver } from './user.ts';

/** A `job` is completed by the backend. The user completes a `question`, and the user's browser a `client_tool`. */
export type WaitKind = 'job' | 'question' | 'client_tool';

/** A call whose tool has returned `waitFor()`. */
export interface WaitingCall {
  completionId: string;
  conversationId: string;
  turnId: string;
  callId: string;
  tool: string;
  kind: WaitKind;
  /** The arguments, with secret fields masked. */
  input: unknown;
  /** The model was told that the call goes on, and gets its outcome in a later turn. */
  background: boolean;
  since: string;
  expiresAt: string;
  /** The latest report of progress. */
  progress?: string;
}

/** What a call of the kind `question` asks. */
export const questionOf = ({ input }: { input?: unknown }) => input as { question: string; choices?: string[] };

/** The `completion` signal. It has a `result` or an `error`. */
export interface Completion {
  completionId: string;
  result?: unknown;
  /** Says that the job failed and changed nothing. The model reads it. */
  error?: string;
  /** The signed-in person who sends it. With this, only that user's own questions and client tools can be completed. */
  by?: Approver;
}

/** What came of a completion. */
export interface CompletionResult {
  /**
   * - `recorded`: it counts. It may come before `run` has returned, or although the attempt was lost.
   * - `already_settled`: the call had been completed, or its wait had ended.
   * - `invalid`: it is malformed or over 256 KB, and the call goes on waiting.
   * - `not_found`: no call waits under that id. One that still waits for approval cannot be completed.
   * - `unconfirmed`: no worker has judged it yet. Sending it again is safe.
   */
  status: 'recorded' | 'already_settled' | 'invalid' | 'not_found' | 'unconfirmed';
  /** Why the completion was not recorded. */
  detail?: string;
}

/**
 * The same on every attempt. A write's follows its idempotency key, so it outlasts a reset as the job does. A business
 * key does not, because many calls can share one.
 */
export function completionIdOf(conversationId: string, call: { seed: string; callId: string; plan: RunPlan }): string {
  const { seed, callId, plan } = call;
  const basis = (plan.key === undefined && plan.idempotencyKey) || `${seed}/${callId}`;
  return scopedId(conversationId, `c${tag(basis)}${tag(`c${basis}`)}`);
}
