import type { EntryOf, LogEntry } from '../contract/log.ts';
import type { TurnResult } from '../contract/turns.ts';

type Unstamped<E> = E extends unknown ? Omit<E, 'seq' | 'at' | 'content' | 'note' | 'setup' | 'summary'> : never;
type Body =
  | Unstamped<Exclude<LogEntry, { type: 'remark' | 'turn_finished' }>>
  | ({ type: 'turn_finished'; turnId: string } & Pick<TurnResult, 'status' | 'reason' | 'detail' | 'usage'>);

/** What was asked, decided and done. It holds no messages or results, and its secret fields are masked. */
export type AuditRecord = Body & { seq: number; at: string };

function turnRecord({ turnId, result: { status, reason, detail, usage } }: EntryOf<'turn_finished'>): Body {
  return { type: 'turn_finished', turnId, status, reason, detail, usage };
}

export function toAuditRecord(entry: LogEntry): AuditRecord | undefined {
  if (entry.type === 'remark') return undefined;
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
