// What a run's history says by itself, for a run that Temporal will not let a worker replay.
import { ATTEMPT_FAILURES, type AttemptInput, type AttemptResult } from '../../contract/activities.ts';
import type { ConversationInput } from '../../contract/conversations.ts';
import type { Entry } from '../../contract/log.ts';
import { SIGNALS, toolActivityName } from '../../contract/names.ts';
import { mask } from '../../contract/paths.ts';
import { readMessage, unlessTooDeep } from '../../contract/signal-input.ts';
import { type HistoryEvent, timeOf } from '../../temporal/history.ts';
import { decodeFirst } from '../../temporal/payloads.ts';
import type { TemporalAccess } from '../../temporal/queries.ts';

type Payloads = { payloads?: Parameters<typeof decodeFirst>[1] } | null | undefined;

const SCHEDULE_TO_START = 2;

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
    const scheduled = new Map<string, { input: AttemptInput; activityId?: string }>();
    for (const event of this.#events) {
      const { activityTaskScheduledEventAttributes: start, activityTaskCompletedEventAttributes: done } = event;
      const { activityTaskFailedEventAttributes: failed, activityTaskTimedOutEventAttributes: timedOut } = event;
      const at = timeOf(event);
      if (start?.activityType?.name?.startsWith(toolActivityName(''))) {
        const activityId = start.activityId ?? undefined;
        const input = (await this.#decode(start.input, activityId)) as AttemptInput;
        scheduled.set(String(event.eventId), { input, activityId });
        const { turnId, callId, tool, attempt = 1, plan } = input;
        const { effect, idempotencyKey, key, subAgent } = plan;
        const call = { turnId, callId, tool, input: mask(plan.parsed ?? input.input, plan.secret), at };
        if (attempt === 1) yield { type: 'call_requested', ...call };
        yield { type: 'attempt_started', ...call, attempt, effect, idempotencyKey, key, subAgent };
      }
      const ended = scheduled.get(String((done ?? failed ?? timedOut)?.scheduledEventId));
      if (!ended) continue;
      const { turnId, callId, tool, attempt = 1 } = ended.input;
      const call = { turnId, callId, tool, at };
      const kind = done && ((await this.#decode(done.result, ended.activityId)) as AttemptResult).kind;
      if (kind === 'ok' || kind === 'error') {
        yield { type: 'call_finished', ...call, outcome: kind, attempts: attempt, content: '' };
      } else if (kind !== 'delegate') {
        const changedNothing =
          done ||
          failed?.failure?.applicationFailureInfo?.type === ATTEMPT_FAILURES.notApplied ||
          timedOut?.failure?.timeoutFailureInfo?.timeoutType === SCHEDULE_TO_START;
        yield { type: 'attempt_failed', ...call, attempt, cause: changedNothing ? 'not_applied' : 'error' };
      }
    }
  }

  #decode(encoded: Payloads, activityId?: string): Promise<unknown> {
    const run = { namespace: this.#temporal.settings.namespace, workflowId: this.#id };
    return decodeFirst(
      this.#temporal.client,
      encoded?.payloads,
      activityId === undefined
        ? { type: 'workflow', ...run }
        : { type: 'activity', ...run, activityId, isLocal: false },
    );
  }
}
