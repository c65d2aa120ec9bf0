import { log, proxySinks } from '@temporalio/workflow';
import type { LogEntry } from '../contract/log.ts';
import type { SteadyhandSinks } from '../contract/sinks.ts';
import type { TurnResult } from '../contract/turns.ts';
import { measure } from './metrics.ts';
import { maskedArguments } from './rules/approvals.ts';
import { tailStart } from './rules/journal.ts';
import type { State, Turn } from './rules/state.ts';
import { until } from './waiting.ts';

export function traceTurn({ agent }: State, { traceparent, startedAt }: Turn, result: TurnResult): void {
  if (traceparent === undefined) return;
  const { turnId, status, reason, usage } = result;
  const span = { agent, turnId, status, reason, usage, traceparent, startedAt, endedAt: Date.now() };
  proxySinks<SteadyhandSinks>().steadyhand.traceTurn(span);
}

/** Logs and counts every call, decision and turn. Secret fields are already masked. */
export class Logbook {
  readonly #state: State;
  readonly #arguments = new Map<string, unknown>();
  #next: number;

  constructor(state: State) {
    this.#state = state;
    this.#next = state.log.length;
    for (const call of state.calls) this.#arguments.set(call.id, maskedArguments(call));
  }

  /** Flushes from within a test that never holds. That runs after every change, and costs no promises. */
  keep(): Promise<never> {
    return until(() => {
      this.flush();
      return false;
    }) as Promise<never>;
  }

  flush(): void {
    const { log: entries } = this.#state;
    for (const entry of entries.tail.slice(Math.max(0, this.#next - tailStart(this.#state)))) this.#write(entry);
    this.#next = entries.length;
  }

  #write(entry: LogEntry): void {
    measure(this.#state.agent, entry);
    const ids = { conversationId: this.#state.id, agent: this.#state.agent };
    if (entry.type === 'call_requested' || entry.type === 'attempt_started') {
      this.#arguments.set(entry.callId, entry.input);
    } else if (entry.type === 'call_finished') {
      const { turnId, callId, tool, outcome, attempts } = entry;
      const fields = { ...ids, turnId, callId, tool, input: this.#arguments.get(callId), outcome, attempts };
      this.#arguments.delete(callId);
      log[outcome === 'unknown' ? 'warn' : 'info']('Call finished', fields);
    } else if (entry.type === 'decision') {
      const { approvalId, verdict, approver } = entry.decision;
      log.info('Decision received', { ...ids, approvalId, verdict, approverId: approver?.id, ...entry.result });
    } else if (entry.type === 'turn_finished') {
      const { turnId, status, reason, detail, usage } = entry.result;
      log[status === 'failed' ? 'warn' : 'info']('Turn finished', { ...ids, turnId, status, reason, detail, usage });
    }
  }
}
