import type { RetryHeartbeat } from '../../contract/activities.ts';
import type { DurableEvent, InCallEvent } from './events.ts';
import type { SubAgentApproval } from './sub-agents.ts';

/** What a feed knows of the calls under way at its end. */
export interface RunningCalls {
  turnId: string | undefined;
  retries: RetryHeartbeat[];
  approvals: SubAgentApproval[];
}

/** What one viewer has been told of the inside of calls. */
export class CallProgress {
  /** The latest attempt shown, for each call whose start or retry this viewer has seen. */
  readonly #attempts = new Map<string, number>();
  /** The sub-agents' approvals shown as pending, with the turn that they were shown in and their votes then. */
  readonly #shownApprovals = new Map<SubAgentApproval, { turnId: string | undefined; votes: number }>();

  /** What is due ahead of an event. Retries too quick to be seen live are told from the call's final count. */
  *before(event: DurableEvent): Generator<InCallEvent> {
    yield* this.#outcomes();
    if (event.type === 'call_started' && !this.#attempts.has(event.callId)) this.#attempts.set(event.callId, 1);
    if (event.type === 'call_retried') this.#attempts.set(event.callId, event.attempt);
    if (event.type !== 'call_finished') return;
    if (this.#attempts.has(event.callId)) yield* this.#retries({ ...event, attempt: event.attempts });
    this.#attempts.delete(event.callId);
  }

  *moveTo({ turnId, retries, approvals }: RunningCalls): Generator<InCallEvent> {
    yield* this.#outcomes();
    for (const retry of retries) yield* this.#retries(retry);
    for (const one of approvals) {
      const [shown, votes] = [this.#shownApprovals.get(one), one.approval.votes.length];
      if (one.outcome !== 'pending' || shown?.votes === votes) continue;
      const now = { turnId: shown ? shown.turnId : turnId, votes };
      this.#shownApprovals.set(one, now);
      yield { type: 'sub_agent_approval', turnId: now.turnId, ...one };
    }
  }

  *#outcomes(): Generator<InCallEvent> {
    for (const [one, { turnId }] of this.#shownApprovals) {
      if (one.outcome === 'pending') continue;
      this.#shownApprovals.delete(one);
      yield { type: 'sub_agent_approval', turnId, ...one };
    }
  }

  *#retries({ turnId, callId, tool, attempt: latest }: RetryHeartbeat): Generator<InCallEvent> {
    for (let attempt = (this.#attempts.get(callId) ?? latest - 1) + 1; attempt <= latest; attempt++) {
      this.#attempts.set(callId, attempt);
      yield { type: 'call_retried', turnId, callId, tool, attempt };
    }
  }
}
