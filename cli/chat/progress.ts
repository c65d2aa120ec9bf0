import type { ConversationEvent } from '../../client/events/events.ts';
import type { Approval } from '../../contract/approvals.ts';
import type { ConversationState } from '../../contract/conversations.ts';

/** Follows events to know whether the agent still owes an answer. */
export class ChatProgress {
  /** Whether every turn so far was answered, or left to staff. */
  allAnswered = true;
  readonly #openTurns = new Set<string>();
  /** The call of each, by the approval's id. */
  readonly #approvals = new Map<string, string>();
  readonly #backgroundCalls = new Set<string>();
  /** Background calls that have been decided, each of which is reported in a turn of its own. */
  readonly #reportsDue = new Set<string>();

  constructor({ turnId, approvals }: ConversationState) {
    if (turnId !== undefined) this.#openTurns.add(turnId);
    for (const approval of approvals) this.#requested(approval);
  }

  get busy(): boolean {
    return this.#openTurns.size > 0 || this.#reportsDue.size > 0;
  }

  sent(turnId: string): void {
    this.#openTurns.add(turnId);
  }

  settled(approvalId: string, outcome: string | undefined): void {
    const callId = this.#approvals.get(approvalId);
    if (outcome === 'pending' || callId === undefined) return;
    this.#approvals.delete(approvalId);
    if (outcome !== 'replaced' && this.#backgroundCalls.has(callId)) this.#reportsDue.add(callId);
  }

  #requested({ id, callId, background }: Approval): void {
    this.#approvals.set(id, callId);
    if (background) this.#backgroundCalls.add(callId);
    // An approved call waits again if its terms have changed, or it would pass a budget.
    this.#reportsDue.delete(callId);
  }

  take(event: ConversationEvent): void {
    if ('inherited' in event) return;
    if (event.type === 'start_over') {
      this.#openTurns.clear();
      this.#approvals.clear();
      this.#backgroundCalls.clear();
      this.#reportsDue.clear();
    }
    if (event.type === 'message') this.#openTurns.add(event.turnId);
    if (event.type === 'approval_settled') this.settled(event.approvalId, event.outcome);
    if (event.type === 'approval_requested') this.#requested(event.approval);
    if (event.type === 'call_deferred') this.#backgroundCalls.add(event.callId);
    // A job can take days, and the chat goes on meanwhile.
    if (event.type === 'call_waiting') this.#reportsDue.delete(event.callId);
    if (event.type === 'turn_started' || event.type === 'joined') {
      // A report's turn is named after its call.
      for (const callId of this.#reportsDue) if (event.turnId.endsWith(callId)) this.#reportsDue.delete(callId);
      this.#openTurns[event.type === 'joined' ? 'delete' : 'add'](event.turnId);
    }
    if (event.type === 'turn_finished' || event.type === 'message_refused') {
      this.#openTurns.delete(event.turnId);
      this.allAnswered &&= event.type === 'turn_finished' && ['answered', 'handed_off'].includes(event.result.status);
    }
  }
}
