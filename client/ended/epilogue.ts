import type { Entry, EntryOf, LogEntry } from '../../contract/log.ts';
import { scopedId } from '../../contract/names.ts';
import { say } from '../../contract/sentences.ts';
import type { TurnResult } from '../../contract/turns.ts';
import { NO_USAGE } from '../../contract/usage.ts';
import type { UnknownWrite } from '../../contract/writes.ts';

interface OpenCall {
  ids: { turnId: string; callId: string; tool: string };
  attempt?: EntryOf<'attempt_started'>;
  inFlight?: boolean;
  /** An earlier attempt failed in a way that may have taken effect. */
  inDoubt?: boolean;
}

export const failedTurn = (turnId: string, reason: string, detail: string): TurnResult => ({
  turnId,
  status: 'failed',
  reason,
  detail,
  text: '',
  usage: NO_USAGE,
  unknownWrites: [],
});

export const terminatedTurn = (turnId: string): TurnResult =>
  failedTurn(turnId, 'terminated', 'The workflow was terminated before this turn had ended.');

/**
 * A terminated workflow records no ending. This reads its log and gives the entries that it still owed: an outcome for
 * each approval, a result for each call and turn, and an unknown write for each write that may have been under way.
 */
export class Epilogue {
  readonly #calls = new Map<string, OpenCall>();
  readonly #approvals = new Map<string, EntryOf<'approval_requested'>>();
  /** Whether each turn has ended. */
  readonly #turns = new Map<string, boolean>();
  #closed = false;

  read(entry: LogEntry): void {
    const call = 'callId' in entry ? this.#calls.get(entry.callId) : undefined;
    switch (entry.type) {
      case 'message_accepted':
      case 'turn_started':
      case 'told':
      case 'handed_back':
      case 'scheduled':
        this.#turns.set(entry.turnId, false);
        break;
      case 'turn_finished':
        for (const turnId of [entry.turnId, ...(entry.joined ?? [])]) this.#turns.set(turnId, true);
        break;
      case 'joined':
      case 'unscheduled':
        if (!('into' in entry && entry.into)) this.#turns.set(entry.turnId, true);
        break;
      case 'message_refused':
        if (!this.#turns.has(entry.turnId)) this.#turns.set(entry.turnId, true);
        break;
      case 'call_requested':
        this.#calls.set(entry.callId, { ids: { turnId: entry.turnId, callId: entry.callId, tool: entry.tool } });
        break;
      case 'attempt_started':
        if (call) Object.assign(call, { attempt: entry, inFlight: true });
        break;
      case 'attempt_failed':
        if (call) Object.assign(call, { inFlight: false, inDoubt: call.inDoubt || entry.cause !== 'not_applied' });
        break;
      case 'call_finished':
        this.#calls.delete(entry.callId);
        if (entry.reportTurnId !== undefined) this.#turns.set(entry.reportTurnId, false);
        break;
      case 'approval_requested':
        this.#approvals.set(entry.approval.id, entry);
        // An attempt can send its call back for approval, having run nothing.
        Object.assign(this.#calls.get(entry.approval.callId) ?? {}, { inFlight: false });
        break;
      case 'approval_settled':
        this.#approvals.delete(entry.approvalId);
        break;
      case 'closed':
        this.#closed = true;
        break;
    }
  }

  /** Notes a message that Temporal had, and that the workflow may never have seen. */
  expectTurn(turnId: string): void {
    if (!this.#turns.has(turnId)) this.#turns.set(turnId, false);
  }

  /** `known` are the writes that were unknown already. `whyUnreadable` is set if the log's last part is missing. */
  *entries(conversationId: string, at: number, known: UnknownWrite[], whyUnreadable?: string): Generator<Entry> {
    for (const { approval, at: since } of this.#approvals.values()) {
      const { id: approvalId, turnId, callId, tool } = approval;
      yield { type: 'approval_settled', turnId, callId, tool, approvalId, outcome: 'withdrawn', waitedMs: at - since };
    }
    const writes = [...known];
    for (const { ids, attempt, inFlight, inDoubt } of this.#calls.values()) {
      const finished = { type: 'call_finished', ...ids, attempts: attempt?.attempt ?? 0 } as const;
      if (attempt?.subAgent && inFlight) {
        // The sub-agent is cancelled in order, and keeps the record of its own writes.
        yield { ...finished, outcome: 'error', content: say.subAgentStopped(ids.tool, 'terminated', '') };
      } else if (attempt && attempt.effect !== 'read' && (inFlight || inDoubt)) {
        const { input, idempotencyKey = '', key } = attempt;
        const id = scopedId(conversationId, `t${attempt.seq}.${at.toString(36)}`);
        const since = new Date(at).toISOString();
        const write: UnknownWrite = {
          id,
          conversationId,
          ...ids,
          input,
          idempotencyKey,
          key,
          cause: 'terminated',
          since,
        };
        writes.push(write);
        yield { type: 'write_unknown', turnId: ids.turnId, write };
        yield { ...finished, outcome: 'unknown', content: say.unknownOutcome(ids.tool) };
      } else {
        yield { ...finished, outcome: 'not_run', content: say.interrupted(ids.tool) };
      }
    }
    for (const [turnId, ended] of this.#turns) {
      if (ended) continue;
      const unknownWrites = writes.filter((write) => write.turnId === turnId);
      const result = { ...terminatedTurn(turnId), unknownWrites };
      if (whyUnreadable)
        result.detail = `The workflow was terminated, and how far this turn had got cannot be read. ${whyUnreadable}`;
      yield { type: 'turn_finished', turnId, result };
    }
    if (!this.#closed) yield { type: 'closed', reason: 'terminated' };
  }
}
