import { isRecord } from '../contract/content.ts';
import type { Entry, EntryOf, LogEntry } from '../contract/log.ts';
import type { TurnResult } from '../contract/turns.ts';
import { hasCode } from '../temporal/failures.ts';
import { readEntries } from './reading.ts';
import { type SubAgentStart, subAgentStarts } from './sub-agent-starts.ts';
import type { ClientAccess } from './transport/access.ts';

/** The fields that hold messages, results, context or the prompt. */
const WORDS = ['content', 'text', 'context', 'note', 'setup', 'summary', 'writes', 'said', 'outstanding'] as const;

/** A compaction's `request` is the user's message. A receipt's is the name of a signal. */
type Unstamped<E> = E extends { type: 'scheduled'; news: infer News }
  ? Omit<E, 'seq' | 'at' | 'news'> & { news: Omit<News, 'text'> }
  : Omit<E, 'seq' | 'at' | (typeof WORDS)[number] | (E extends { type: 'compacted' } ? 'request' : never)>;
type Body =
  | Unstamped<
      Exclude<LogEntry, { type: 'remark' | 'spent' | 'turn_finished' | 'imported_message' | 'copied' | 'forked' }>
    >
  | { type: 'forked'; sourceId: string; before?: string }
  | ({ type: 'turn_finished'; turnId: string; joined?: string[] } & Pick<
      TurnResult,
      'status' | 'reason' | 'detail' | 'rule' | 'usage'
    >);

/**
 * What was asked, decided and done. It holds no messages or results, nor the text of events, context, progress or staff
 * messages, and its secret fields are masked.
 *
 * A `receipt` stands for each `completion`, `tell`, `unschedule`, `withdraw`, `hand_off`, `say` and `hand_back`,
 * refused ones too. A sub-agent's records come just before the end of the call that it answered, each inside a
 * `sub_agent` record.
 */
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

function turnRecord({
  turnId,
  joined,
  result: { status, reason, detail, rule, usage },
}: EntryOf<'turn_finished'>): Body {
  return {
    type: 'turn_finished',
    turnId,
    status,
    reason,
    detail,
    ...(rule && { rule }),
    usage,
    ...(joined && { joined }),
  };
}

function withoutWords(entry: Entry): Body {
  const hidden: readonly string[] = entry.type === 'compacted' ? [...WORDS, 'request'] : WORDS;
  const shown = (fields: object) =>
    Object.fromEntries(Object.entries(fields).filter(([name]) => !hidden.includes(name)));
  return shown(entry.type === 'scheduled' ? { ...entry, news: shown(entry.news) } : entry) as Body;
}

function toAuditRecord(entry: LogEntry): AuditRecord | undefined {
  if (entry.type === 'remark' || entry.type === 'spent' || entry.type === 'imported_message' || entry.type === 'copied')
    return undefined;
  if (entry.type === 'forked') {
    const { seq, at, type, sourceId, before } = entry;
    return { seq, at: new Date(at).toISOString(), type, sourceId, before };
  }
  const { seq, at, ...body } = entry;
  return {
    seq,
    at: new Date(at).toISOString(),
    ...(entry.type === 'turn_finished' ? turnRecord(entry) : withoutWords(body)),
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
