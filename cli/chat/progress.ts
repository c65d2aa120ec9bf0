import type { ConversationEvent } from '../../client/events/events.ts';
import type { ConversationState } from '../../contract/conversations.ts';

/** Follows events to know whether the agent still owes an answer. */
export class ChatProgress {
  /** Whether every turn so far was answered. */
  allAnswered = true;
  readonly #openTurns = new Set<string>();
  /** The call of each, by the approval's id. */
  readonly #backgroundApprovals = new Map<string, string>();
  /** Background calls that have been decided, each of which is reported in a turn of its own. */
  readonly #reportsDue = new Set<string>();

  constructor({ turnId, approvals }: ConversationState) {
    if (turnId !== undefined) this.#openTurns.add(turnId);
    for (const { id, callId, background } of approvals) if (background) this.#backgroundApprovals.set(id, callId);
  }

  get busy(): boolean {
    return this.#openTurns.size > 0 || this.#reportsDue.size > 0;
  }

  sent(turnId: string): void {
    this.#openTurns.add(turnId);
  }

  settled(approvalId: string, outcome: string | undefined): void {
    const callId = this.#backgroundApprovals.get(approvalId);
    if (outcome === 'pending' || callId === undefined) return;
    this.#backgroundApprovals.delete(approvalId);
    if (outcome !== 'replaced') this.#reportsDue.add(callId);
  }

  take(event: ConversationEvent): void {
    if ('inherited' in event) return;
    if (event.type === 'start_over') {
      this.#openTurns.clear();
      this.#backgroundApprovals.clear();
      this.#reportsDue.clear();
    }
    if (event.type === 'message') this.#openTurns.add(event.turnId);
    if (event.type === 'approval_settled') this.settled(event.approvalId, event.outcome);
    if (event.type === 'approval_requested' && event.approval.background) {
      this.#backgroundApprovals.set(event.approval.id, event.approval.callId);
      // An approved call waits again if its terms have changed, or it would pass a budget.
      this.#reportsDue.delete(event.approval.callId);
    }
    if (event.type === 'turn_started' && !this.#openTurns.has(event.turnId)) {
      // A report's turn is named after its call.
      for (const callId of this.#reportsDue) if (event.turnId.endsWith(callId)) this.#reportsDue.delete(callId);
      this.#openTurns.add(event.turnId);
    }
    if (event.type === 'turn_finished' || event.type === 'message_refused') {
      this.#openTurns.delete(event.turnId);
      this.allAnswered &&= event.type === 'turn_finished' && event.result.status === 'answered';
    }
  }
}
