import { isRecord } from '../contract/content.ts';
import type { EntryOf, LogEntry } from '../contract/log.ts';
import type { TurnResult } from '../contract/turns.ts';
import { hasCode } from '../temporal/failures.ts';
import { readEntries } from './reading.ts';
import { type SubAgentStart, subAgentStarts } from './sub-agent-starts.ts';
import type { ClientAccess } from './transport/access.ts';

type Unstamped<E> = E extends unknown
  ? Omit<E, 'seq' | 'at' | 'content' | 'note' | 'setup' | 'summary' | 'writes' | 'request'>
  : never;
type Body =
  | Unstamped<Exclude<LogEntry, { type: 'remark' | 'turn_finished' | 'imported_message' | 'copied' | 'forked' }>>
  | { type: 'forked'; sourceId: string; before?: string }
  | ({ type: 'turn_finished'; turnId: string } & Pick<TurnResult, 'status' | 'reason' | 'detail' | 'rule' | 'usage'>);

/** What was asked, decided and done. It holds no messages or results, and its secret fields are masked. */
export type AuditRecord = (Body | SubAgentRecord) & { seq: number; at: string };

/** A record of the sub-agent that answered the call `callId`. It shares the `seq` of the record before it. */
interface SubAgentRecord {
  type: 'sub_agent';
  turnId: string;
  callId: string;
  tool: string;
  conversationId: string;
  record: AuditRecord;
}

function turnRecord({ turnId, result: { status, reason, detail, rule, usage } }: EntryOf<'turn_finished'>): Body {
  return { type: 'turn_finished', turnId, status, reason, detail, ...(rule && { rule }), usage };
}

function toAuditRecord(entry: LogEntry): AuditRecord | undefined {
  if (entry.type === 'remark' || entry.type === 'imported_message' || entry.type === 'copied') return undefined;
  if (entry.type === 'forked') {
    const { seq, at, type, sourceId, before } = entry;
    return { seq, at: new Date(at).toISOString(), type, sourceId, before };
  }
  const {
    seq,
    at,
    content: _content,
    note: _note,
    setup: _setup,
    summary: _summary,
    writes: _writes,
    request: _request,
    ...body
  } = entry as LogEntry & Record<string, unknown>;
  return {
    seq,
    at: new Date(at).toISOString(),
    ...(entry.type === 'turn_finished' ? turnRecord(entry) : (body as Body)),
  };
}

/** Takes the start that belongs to an attempt out of the list. Parallel calls of one agent differ by their tasks. */
function takeStart(starts: SubAgentStart[], { subAgent, input, at }: EntryOf<'attempt_started'>, until: number) {
  const task = isRecord(input) ? String(input.task).trim() : undefined;
  const index = starts.findIndex(
    (start) => start.agent === subAgent && start.at >= at && start.at <= until && (start.task?.trim() ?? task) === task,
  );
  return index < 0 ? undefined : starts.splice(index, 1)[0];
}

/** A sub-agent's records come just before the end of its call, or last if it is still at work. */
export async function* readAudit(temporal: ClientAccess, id: string): AsyncGenerator<AuditRecord> {
  const delegated = new Map<string, EntryOf<'attempt_started'>>();
  let starts: SubAgentStart[] | undefined;
  let seq = 0;

  async function* recordsUnder(attempt: EntryOf<'attempt_started'>, until: number): AsyncGenerator<AuditRecord> {
    const { turnId, callId, tool } = attempt;
    delegated.delete(callId);
    starts ??= await subAgentStarts(temporal, id);
    const conversationId = takeStart(starts, attempt, until)?.id;
    if (conversationId === undefined) return;
    try {
      for await (const record of readAudit(temporal, conversationId)) {
        yield { seq, at: record.at, type: 'sub_agent', turnId, callId, tool, conversationId, record };
      }
    } catch (error) {
      // The sub-agent has not started yet, or retention has removed it.
      if (!hasCode(error, 'not_found')) throw error;
    }
  }

  for await (const entry of readEntries(temporal, id, { from: 0 })) {
    if (entry.type === 'attempt_started' && entry.subAgent) delegated.set(entry.callId, entry);
    const attempt = entry.type === 'call_finished' ? delegated.get(entry.callId) : undefined;
    if (attempt) yield* recordsUnder(attempt, entry.at);
    const record = toAuditRecord(entry);
    if (!record) continue;
    seq = record.seq;
    yield record;
  }
  for (const attempt of [...delegated.values()]) yield* recordsUnder(attempt, Number.POSITIVE_INFINITY);
}
