import type { RetryHeartbeat } from '../../contract/activities.ts';
import type { CallNews, DurableEvent } from './events.ts';
import type { Asked } from './sub-agents.ts';

/** What a feed knows of the calls under way at its end. */
export interface CallsNow {
  turnId: string | undefined;
  retries: RetryHeartbeat[];
  asked: Asked[];
}

/** What one viewer has been told of the inside of calls. */
export class CallProgress {
  /** The latest attempt shown, for each call whose start or retry this viewer has seen. */
  readonly #attempts = new Map<string, number>();
  /** The sub-agents' approvals shown as pending, with the turn that they were shown in. */
  readonly #asked = new Map<Asked, string | undefined>();

  /** What is due ahead of an event. Retries too quick to be seen live are told from the call's final count. */
  *before(event: DurableEvent): Generator<CallNews> {
    yield* this.#outcomes();
    if (event.type === 'call_started' && !this.#attempts.has(event.callId)) this.#attempts.set(event.callId, 1);
    if (event.type === 'call_retried') this.#attempts.set(event.callId, event.attempt);
    if (event.type !== 'call_finished') return;
    if (this.#attempts.has(event.callId)) yield* this.#retries({ ...event, attempt: event.attempts });
    this.#attempts.delete(event.callId);
  }

  *moveTo({ turnId, retries, asked }: CallsNow): Generator<CallNews> {
    yield* this.#outcomes();
    for (const retry of retries) yield* this.#retries(retry);
    for (const one of asked) {
      if (one.outcome !== 'pending' || this.#asked.has(one)) continue;
      this.#asked.set(one, turnId);
      yield { type: 'sub_agent_approval', turnId, ...one };
    }
  }

  *#outcomes(): Generator<CallNews> {
    for (const [one, turnId] of this.#asked) {
      if (one.outcome === 'pending') continue;
      this.#asked.delete(one);
      yield { type: 'sub_agent_approval', turnId, ...one };
    }
  }

  *#retries({ turnId, callId, tool, attempt: latest }: RetryHeartbeat): Generator<CallNews> {
    for (let attempt = (this.#attempts.get(callId) ?? latest - 1) + 1; attempt <= latest; attempt++) {
      this.#attempts.set(callId, attempt);
      yield { type: 'call_retried', turnId, callId, tool, attempt };
    }
  }
}
