import type { WorkflowExecutionDescription } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import type { SteadyhandError } from '../../contract/errors.ts';
import type { Entry, LogEntry } from '../../contract/log.ts';
import { QUERIES } from '../../contract/names.ts';
import { NO_USAGE } from '../../contract/usage.ts';
import { hasCode } from '../../temporal/failures.ts';
import { isOpen } from '../../temporal/history.ts';
import { readLog } from '../../temporal/log-reader.ts';
import {
  endedTarget,
  isClosedBeforeFirstTask,
  LARGEST_RUN_BYTES,
  query,
  request,
  type Target,
} from '../../temporal/queries.ts';
import type { QueriedState } from '../events/cursors.ts';
import type { ClientAccess } from '../transport/access.ts';
import { perClient } from '../transport/per-client.ts';
import { describeOwn } from '../transport/scope.ts';
import { Epilogue } from './epilogue.ts';
import { RunHistory } from './from-history.ts';
import { readSettlements } from './settlements.ts';

/** A conversation whose workflow was cancelled or terminated. */
export interface EndedRun {
  state: QueriedState;
  /** The run that has the log, unless none ever began one. */
  log?: { target: Target; length: number };
  /** The entries that follow the log. */
  epilogue: LogEntry[];
  /** Set if the last run cannot be replayed. The log then stops where that run began. */
  stuck?: SteadyhandError;
}

const stateAt = (temporal: ClientAccess, target: Target) =>
  query<QueriedState>(temporal, target, { name: QUERIES.state });

const nothingOpen = () => ({
  status: 'closed' as const,
  turnId: undefined,
  queuedMessages: 0,
  approvals: [],
  waitingCalls: [],
  scheduled: [],
  handOff: undefined,
});

interface LastKnown extends Pick<EndedRun, 'state' | 'stuck'> {
  target?: Target;
  history?: RunHistory;
}

/** Temporal refuses to query a run that ended before its first task, or while its task kept failing. */
async function lastKnown(temporal: ClientAccess, run: WorkflowExecutionDescription): Promise<LastKnown> {
  const { workflowId: id, runId, historySize } = run;
  try {
    const target = endedTarget(id, runId, historySize);
    return { target, state: await stateAt(temporal, target) };
  } catch (error) {
    const stuck = hasCode(error, 'stuck') ? error : undefined;
    if (!stuck && !isClosedBeforeFirstTask(error)) throw error;
    const { events } = await request(temporal, id, () => temporal.client.workflow.getHandle(id, runId).fetchHistory());
    const history = new RunHistory(temporal, id, events ?? []);
    if (history.previousRunId) {
      const target = endedTarget(id, history.previousRunId, LARGEST_RUN_BYTES / 4);
      return { stuck, history, target, state: await stateAt(temporal, target) };
    }
    const { agent, user } = await history.input();
    const empty = { ...nothingOpen(), unknownWrites: [], usage: NO_USAGE, cursor: 0 };
    return { stuck, history, state: { id, agent, user, ...empty } };
  }
}

async function load(temporal: ClientAccess, run: WorkflowExecutionDescription): Promise<EndedRun> {
  const { state, target, history, stuck } = await lastKnown(temporal, run);
  const closedAt = (run.closeTime ?? run.startTime).getTime();
  const [writer, epilogue] = [new Epilogue(), [] as LogEntry[]];
  const append = (entry: Entry, at: number) => epilogue.push({ ...entry, seq: state.cursor + epilogue.length, at });
  // Cancellation is an orderly close, which leaves nothing open.
  if (run.status.name !== 'CANCELLED') {
    if (target) for await (const entry of readLog(temporal, target, { from: 0 })) writer.read(entry);
    if (history) {
      const question = history.previousRunId ? undefined : (await history.input()).question;
      if (question) writer.expectTurn(question.messageId);
      for await (const turnId of history.messageIds()) writer.expectTurn(turnId);
      for await (const entry of history.attempts()) append(entry, entry.at);
      for (const entry of epilogue) writer.read(entry);
    }
    for (const entry of writer.entries(state.id, closedAt, state.unknownWrites, stuck?.message))
      append(entry, closedAt);
  }
  const added = epilogue.flatMap((entry) => (entry.type === 'write_unknown' ? [entry.write] : []));
  const unknownWrites = [...state.unknownWrites, ...added];
  return {
    state: { ...state, ...nothingOpen(), unknownWrites },
    log: target && { target, length: state.cursor },
    epilogue,
    stuck,
  };
}

/** By run id. A run that has ended never changes, and each query of it costs a worker a whole replay. */
const loadedOf = perClient(() => new LRUCache<string, Promise<EndedRun>>({ max: 1_000 }));

/** The conversation's last run with its settlements, if that run was cancelled or terminated. */
export async function readEndedRun(temporal: ClientAccess, id: string): Promise<EndedRun | undefined> {
  const run = await describeOwn(temporal, id);
  if (isOpen(run) || run.status.name === 'COMPLETED') return undefined;
  const loaded = loadedOf(temporal);
  const loading = loaded.get(run.runId) ?? load(temporal, run);
  loaded.set(run.runId, loading);
  loading.catch(() => loaded.delete(run.runId));
  const { state, epilogue, ...rest } = await loading;
  const settlements = await readSettlements(temporal, state.unknownWrites);
  const end = state.cursor + epilogue.length;
  const unknownWrites = state.unknownWrites.filter(
    (write) => !settlements.some((one) => one.settlement.writeId === write.id),
  );
  return {
    ...rest,
    state: { ...state, unknownWrites, cursor: end + settlements.length },
    epilogue: [...epilogue, ...settlements.map((entry, index) => ({ ...entry, seq: end + index }))],
  };
}
