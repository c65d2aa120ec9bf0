// Every read of a conversation by its id. One that was cancelled or terminated reads as closed, with its epilogue.
import { QueryRejectedError } from '@temporalio/client';
import type { ConversationState } from '../contract/conversations.ts';
import { answers, type LogEntry, type Lookup, modelReads } from '../contract/log.ts';
import { QUERIES } from '../contract/names.ts';
import { type LogRange, lookUp, readLog } from '../temporal/log-reader.ts';
import { query, type Target } from '../temporal/queries.ts';
import { type EndedRun, readEndedRun } from './ended/ended-run.ts';
import { type QueriedState, toCursor } from './events/cursors.ts';
import type { ClientAccess } from './transport/access.ts';
import { checkOwn } from './transport/scope.ts';

async function targetOf(temporal: ClientAccess, id: string): Promise<Target> {
  await checkOwn(temporal, id);
  return { id, via: temporal.rejectingIfEnded };
}

/** Gives the ended run that a query was rejected for, or undefined if another run has taken its place since. */
function endedRunAfter(error: unknown, temporal: ClientAccess, id: string): Promise<EndedRun | undefined> {
  if (!(error instanceof QueryRejectedError)) throw error;
  return readEndedRun(temporal, id);
}

async function queryState(temporal: ClientAccess, id: string, timeoutMs?: number): Promise<QueriedState> {
  try {
    return await query(temporal, await targetOf(temporal, id), { name: QUERIES.state, timeoutMs });
  } catch (error) {
    return (await endedRunAfter(error, temporal, id))?.state ?? queryState(temporal, id, timeoutMs);
  }
}

export async function stateOf(temporal: ClientAccess, id: string, timeoutMs?: number): Promise<ConversationState> {
  const { resetRunId, ...state } = await queryState(temporal, id, timeoutMs);
  // A worker of release 1 knows nothing of these.
  const { waitingCalls = [], scheduled = [] } = state;
  return { ...state, waitingCalls, scheduled, cursor: toCursor({ resetRunId, index: state.cursor }) };
}

export async function* readEntries(temporal: ClientAccess, id: string, range: LogRange): AsyncGenerator<LogEntry> {
  let { from } = range;
  try {
    for await (const entry of readLog(temporal, await targetOf(temporal, id), range)) {
      from = entry.seq + 1;
      yield entry;
    }
  } catch (error) {
    const ended = await endedRunAfter(error, temporal, id);
    if (!ended) return yield* readEntries(temporal, id, { ...range, from });
    const { log, epilogue, stuck } = ended;
    const { to = Number.POSITIVE_INFINITY, onlyWhatModelReads } = range;
    if (stuck && onlyWhatModelReads) throw stuck;
    if (log && from < log.length)
      yield* readLog(temporal, log.target, { ...range, from, to: Math.min(to, log.length) });
    yield* epilogue.filter(
      (entry) => entry.seq >= from && entry.seq < to && (!onlyWhatModelReads || modelReads(entry)),
    );
  }
}

/** Finds the entry with the outcome of a turn, a decision or a settlement. */
export async function findEntry(
  temporal: ClientAccess,
  id: string,
  lookup: Lookup,
  timeoutMs?: number,
): Promise<LogEntry | 'pending' | undefined> {
  try {
    return await lookUp(temporal, await targetOf(temporal, id), lookup, timeoutMs);
  } catch (error) {
    const ended = await endedRunAfter(error, temporal, id);
    if (!ended) return findEntry(temporal, id, lookup, timeoutMs);
    const found =
      ended.epilogue.findLast((entry) => answers(entry, lookup)) ??
      (ended.log && (await lookUp(temporal, ended.log.target, lookup)));
    return found === 'pending' ? undefined : found;
  }
}
