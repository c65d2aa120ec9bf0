import { log, proxySinks } from '@temporalio/workflow';
import type { LogEntry } from '../../contract/log.ts';
import type { SteadyhandSinks } from '../../contract/sinks.ts';
import { isTooDeep } from '../../contract/sizes.ts';
import type { TurnResult } from '../../contract/turns.ts';
import { maskedArguments } from '../rules/approvals.ts';
import { inPhase } from '../rules/call.ts';
import { tailStart } from '../rules/log.ts';
import type { State, Turn } from '../rules/state.ts';
import { measure, measureWait } from './metrics.ts';

export function traceTurn({ agent }: State, { traceparent, startedAt }: Turn, result: TurnResult): void {
  if (traceparent === undefined) return;
  const { turnId, status, reason, usage } = result;
  const span = { agent, turnId, status, reason, usage, traceparent, startedAt, endedAt: Date.now() };
  proxySinks<SteadyhandSinks>().steadyhand.traceTurn(span);
}

/** The log line of an entry about waiting or waking. None holds anybody's words. */
function lineFor(entry: LogEntry): [message: string, fields: object] | undefined {
  switch (entry.type) {
    case 'call_waiting': {
      const { turnId, callId, tool, kind, expiresAt } = entry.call;
      return ['Call waiting', { turnId, callId, tool, kind, expiresAt }];
    }
    case 'receipt':
      return ['Request received', { request: entry.request, about: entry.about, byId: entry.by?.id, ...entry.result }];
    case 'told':
      return ['Event delivered', { turnId: entry.turnId, from: entry.from }];
    case 'joined':
      return entry.into === undefined ? undefined : ['Turn steered', { turnId: entry.into, messageId: entry.turnId }];
    case 'handed_off':
      return ['Handed off', { role: entry.handOff.to.role, by: entry.handOff.by, expiresAt: entry.handOff.expiresAt }];
    case 'handed_back':
      return ['Handed back', { byId: entry.by?.id, expired: !entry.by }];
    default:
      return undefined;
  }
}

/** Gives a function that logs and counts the calls, decisions and turns since it last ran. Secrets are already masked. */
export function entryReporter(state: State): () => undefined {
  const ids = { conversationId: state.id, agent: state.agent };
  const inputs = new Map(state.calls.map((call) => [call.id, maskedArguments(call)]));
  const waitingSince = new Map(state.calls.map((call) => [call.id, inPhase(call, 'waiting')?.wait.since]));
  let next = state.log.length;

  function report(entry: LogEntry): void {
    measure(state.agent, entry);
    const line = lineFor(entry);
    if (line) log.info(line[0], { ...ids, ...line[1] });
    if (entry.type === 'call_waiting') {
      waitingSince.set(entry.callId, entry.at);
    } else if (entry.type === 'call_requested' || entry.type === 'attempt_started') {
      inputs.set(entry.callId, entry.input);
    } else if (entry.type === 'call_finished') {
      const { turnId, callId, tool, outcome, attempts, rule } = entry;
      // Release 1 let in arguments so deep that passing them to the logger hangs the task.
      const input = isTooDeep(inputs.get(callId)) ? undefined : inputs.get(callId);
      const fields = { ...ids, turnId, callId, tool, input, outcome, attempts, ...(rule && { rule }) };
      const since = waitingSince.get(callId);
      if (since !== undefined) measureWait(state.agent, entry, entry.at - since);
      for (const known of [inputs, waitingSince]) known.delete(callId);
      log[outcome === 'unknown' ? 'warn' : 'info']('Call finished', fields);
    } else if (entry.type === 'decision') {
      const { approvalId, verdict, approver } = entry.decision;
      log.info('Decision received', { ...ids, approvalId, verdict, approverId: approver?.id, ...entry.result });
    } else if (entry.type === 'turn_finished') {
      const { turnId, status, reason, detail, usage } = entry.result;
      log[status === 'failed' ? 'warn' : 'info']('Turn finished', { ...ids, turnId, status, reason, detail, usage });
    }
  }
  return () => {
    for (const entry of state.log.tail.slice(Math.max(0, next - tailStart(state)))) report(entry);
    next = state.log.length;
  };
}
