import type { ConversationEvent } from '../../client/events/events.ts';
import type { ConversationState } from '../../contract/conversations.ts';

/** Follows events to know whether the agent still owes an answer. */
export class ChatProgress {
  /** Whether every turn so far was answered. */
  allAnswered = true;
  readonly #openTurns = new Set<string>();
  readonly #backgroundApprovals = new Set<string>();
  /** Background calls that have been decided, each of which is reported in a turn of its own. */
  #reportsDue = 0;

  constructor({ turnId, approvals }: ConversationState) {
    if (turnId !== undefined) this.#openTurns.add(turnId);
    for (const { id, background } of approvals) if (background) this.#backgroundApprovals.add(id);
  }

  get busy(): boolean {
    return this.#openTurns.size > 0 || this.#reportsDue > 0;
  }

  sent(turnId: string): void {
    this.#openTurns.add(turnId);
  }

  settled(approvalId: string, outcome: string | undefined): void {
    if (outcome === 'pending') return;
    if (this.#backgroundApprovals.delete(approvalId) && outcome !== 'replaced') this.#reportsDue++;
  }

  take(event: ConversationEvent): void {
    if (event.type === 'start_over') {
      this.#openTurns.clear();
      this.#backgroundApprovals.clear();
      this.#reportsDue = 0;
    }
    if (event.type === 'message') this.#openTurns.add(event.turnId);
    if (event.type === 'approval_settled') this.settled(event.approvalId, event.outcome);
    if (event.type === 'approval_requested' && event.approval.background) {
      this.#backgroundApprovals.add(event.approval.id);
    }
    if (event.type === 'turn_started' && !this.#openTurns.has(event.turnId)) {
      this.#reportsDue = Math.max(0, this.#reportsDue - 1);
      this.#openTurns.add(event.turnId);
    }
    if (event.type === 'turn_finished' || event.type === 'message_refused') {
      this.#openTurns.delete(event.turnId);
      this.allAnswered &&= event.type === 'turn_finished' && event.result.status === 'answered';
    }
  }
}
