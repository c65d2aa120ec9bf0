import type { RetryHeartbeat } from '../../contract/activities.ts';
import type { DurableEvent, InCallEvent } from './events.ts';
import type { SubAgentWait } from './sub-agents.ts';

/** What a feed knows of the calls under way at its end. */
export interface RunningCalls {
  turnId: string | undefined;
  retries: RetryHeartbeat[];
  waiting: SubAgentWait[];
}

/** A viewer is told of a wait again when this changes. */
const stageOf = (one: SubAgentWait) =>
  one.type === 'sub_agent_approval' ? one.approval.votes.length : one.call.progress;

/** What one viewer has been told of the inside of calls. */
export class CallProgress {
  /** The latest attempt shown, for each call whose start or retry this viewer has seen. */
  readonly #attempts = new Map<string, number>();
  /** What the sub-agents were shown to wait for, with the turn that it was shown in and its stage then. */
  readonly #shownWaits = new Map<SubAgentWait, { turnId: string | undefined; stage: unknown }>();

  /** What is due ahead of an event. Retries too quick to be seen live are told from the call's final count. */
  *before(event: DurableEvent): Generator<InCallEvent> {
    yield* this.#outcomes();
    if (event.type === 'call_started' && !this.#attempts.has(event.callId)) this.#attempts.set(event.callId, 1);
    if (event.type === 'call_retried') this.#attempts.set(event.callId, event.attempt);
    if (event.type !== 'call_finished') return;
    if (this.#attempts.has(event.callId)) yield* this.#retries({ ...event, attempt: event.attempts });
    this.#attempts.delete(event.callId);
  }

  *moveTo({ turnId, retries, waiting }: RunningCalls): Generator<InCallEvent> {
    yield* this.#outcomes();
    for (const retry of retries) yield* this.#retries(retry);
    for (const one of waiting) {
      const [shown, stage] = [this.#shownWaits.get(one), stageOf(one)];
      if (one.outcome !== 'pending' || (shown && shown.stage === stage)) continue;
      const now = { turnId: shown ? shown.turnId : turnId, stage };
      this.#shownWaits.set(one, now);
      yield { turnId: now.turnId, ...one };
    }
  }

  *#outcomes(): Generator<InCallEvent> {
    for (const [one, { turnId }] of this.#shownWaits) {
      if (one.outcome === 'pending') continue;
      this.#shownWaits.delete(one);
      yield { turnId, ...one };
    }
  }

  *#retries({ turnId, callId, tool, attempt: latest }: RetryHeartbeat): Generator<InCallEvent> {
    for (let attempt = (this.#attempts.get(callId) ?? latest - 1) + 1; attempt <= latest; attempt++) {
      this.#attempts.set(callId, attempt);
      yield { type: 'call_retried', turnId, callId, tool, attempt };
    }
  }
}
