// What a run's history says by itself, for a run that Temporal will not let a worker replay.
import type { ConversationInput } from '../../contract/conversations.ts';
import type { Entry } from '../../contract/log.ts';
import { SIGNALS } from '../../contract/names.ts';
import { readMessage, unlessTooDeep } from '../../contract/signal-input.ts';
import { attemptsIn, shownArguments } from '../../temporal/attempts.ts';
import { type HistoryEvent, timeOf } from '../../temporal/history.ts';
import { decodeFirst } from '../../temporal/payloads.ts';
import type { TemporalAccess } from '../../temporal/queries.ts';

type Payloads = { payloads?: Parameters<typeof decodeFirst>[1] } | null | undefined;

export class RunHistory {
  readonly #temporal: TemporalAccess;
  readonly #id: string;
  readonly #events: HistoryEvent[];

  constructor(temporal: TemporalAccess, id: string, events: HistoryEvent[]) {
    this.#temporal = temporal;
    this.#id = id;
    this.#events = events;
  }

  get previousRunId(): string | undefined {
    return this.#events[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId || undefined;
  }

  /** Only for a first run. A later one's input is the state that it carried. */
  async input(): Promise<ConversationInput> {
    return (await this.#decode(this.#events[0]?.workflowExecutionStartedEventAttributes?.input)) as ConversationInput;
  }

  async *messageIds(): AsyncGenerator<string> {
    for (const { workflowExecutionSignaledEventAttributes: signal } of this.#events) {
      if (signal?.signalName !== SIGNALS.message) continue;
      // A signal that cannot be decoded may be why the run was stuck.
      const read = readMessage(unlessTooDeep(await this.#decode(signal.input).catch(() => undefined)), '');
      if ('value' in read && read.value.messageId) yield read.value.messageId;
    }
  }

  /** Each attempt at a tool, and its outcome where history has one, as the log would have them. */
  async *attempts(): AsyncGenerator<Entry & { at: number }> {
    for (const { call, scheduled, ended, outcome } of await attemptsIn(this.#temporal, this.#id, this.#events)) {
      const { turnId, callId, tool, attempt = 1 } = call;
      const { effect, idempotencyKey, key, subAgent } = call.plan;
      const start = { turnId, callId, tool, input: shownArguments(call), at: timeOf(scheduled) };
      if (attempt === 1) yield { type: 'call_requested', ...start };
      yield { type: 'attempt_started', ...start, attempt, effect, idempotencyKey, key, subAgent };
      if (!ended || outcome === 'delegate') continue;
      const end = { turnId, callId, tool, at: timeOf(ended) };
      yield outcome === 'ok' || outcome === 'error'
        ? { type: 'call_finished', ...end, outcome, attempts: attempt, content: '' }
        : { type: 'attempt_failed', ...end, attempt, cause: outcome === 'doubtful' ? 'error' : outcome };
    }
  }

  #decode(encoded: Payloads): Promise<unknown> {
    const context = { type: 'workflow', namespace: this.#temporal.settings.namespace, workflowId: this.#id } as const;
    return decodeFirst(this.#temporal.client, encoded?.payloads, context);
  }
}
