// A deployment's pauses are the history of one workflow, the register, which no worker ever runs. Temporal puts its
// signals in order and keeps it while it is open, so writing and reading it need only the server.
import { randomUUID } from 'node:crypto';
import { SteadyhandError } from '../../contract/errors.ts';
import { PAUSES_ID_PREFIX } from '../../contract/pauses.ts';
import { hasCode } from '../failures.ts';
import { latestEvents, timeOf } from '../history.ts';
import { request, type TemporalAccess } from '../requests.ts';
import { applyChanges, type Change, changesOf, fromPayloads, type StoredPause, toPayloads } from './changes.ts';

const WORKFLOW_TYPE = 'steadyhandPauses';
const UNSERVED_QUEUE = 'steadyhand-pauses-need-no-worker';
const SIGNAL = 'change';
const RUNNING = 1;
const USE_EXISTING = 2;
/** A run this long is replaced by one that starts with what is kept, so a read is always short. */
const EVENTS_PER_RUN = 100;
/** A younger run stays, so that a late request to start it cannot start its successor with old pauses. */
const SHORTEST_RUN_MS = 60_000;
const WRITE_ATTEMPTS = 5;

export interface Register {
  /** Absent if no pause was ever added. */
  run?: { runId: string; events: number; open: boolean; full: boolean };
  pauses: StoredPause[];
}

export const registerId = ({ settings }: TemporalAccess): string => `${PAUSES_ID_PREFIX}${settings.taskQueue}`;

function unlessGone(error: unknown): undefined {
  if (hasCode(error, 'not_found')) return undefined;
  throw error;
}

/** Costs one describe if nothing has changed since `known`. A closed register still counts. */
export async function readRegister(temporal: TemporalAccess, known?: Register): Promise<Register> {
  const id = registerId(temporal);
  const { client, settings } = temporal;
  const described = await request(temporal, id, () =>
    client.workflowService.describeWorkflowExecution({ namespace: settings.namespace, execution: { workflowId: id } }),
  ).catch(unlessGone);
  const info = described?.workflowExecutionInfo;
  if (info?.type?.name !== WORKFLOW_TYPE) return { pauses: [] };
  const run = { runId: info.execution?.runId ?? '', events: Number(info.historyLength), open: info.status === RUNNING };
  if (known?.run?.runId === run.runId && known.run.events === run.events) return known;
  const changes: Change[] = [];
  let newest: number | undefined;
  let full = false;
  for await (const event of latestEvents(temporal, { id, runId: run.runId }, EVENTS_PER_RUN)) {
    const attributes = event.workflowExecutionStartedEventAttributes ?? event.workflowExecutionSignaledEventAttributes;
    changes.unshift(...fromPayloads(attributes?.input?.payloads ?? []));
    newest ??= timeOf(event);
    full = run.events >= EVENTS_PER_RUN && newest - timeOf(event) >= SHORTEST_RUN_MS;
  }
  return { run: { ...run, full }, pauses: applyChanges(changes) };
}

/** Starts a run with the pauses of a register that is closed or missing. Of several who try at once, one succeeds. */
export async function openRegister(temporal: TemporalAccess, known: Register): Promise<void> {
  const { run, pauses } = await readRegister(temporal, known);
  if (run?.open) return;
  await request(temporal, undefined, () =>
    temporal.client.workflowService.startWorkflowExecution({
      namespace: temporal.settings.namespace,
      workflowId: registerId(temporal),
      workflowType: { name: WORKFLOW_TYPE },
      taskQueue: { name: UNSERVED_QUEUE },
      input: { payloads: changesOf(pauses).flatMap(toPayloads) },
      workflowIdConflictPolicy: USE_EXISTING,
      requestId: randomUUID(),
    }),
  );
}

/** Gives the id of an open run with room, or undefined after one step towards that. */
async function runWithRoom(temporal: TemporalAccess, register: Register): Promise<string | undefined> {
  const { run } = register;
  if (run?.open && !run.full) return run.runId;
  const id = registerId(temporal);
  if (!run?.open) await openRegister(temporal, register);
  else {
    // Closing comes first, so that no change can arrive between the last read of this run and the start of the next.
    const handle = temporal.client.workflow.getHandle(id, run.runId);
    await request(temporal, id, () => handle.terminate('Full. The next run holds its pauses.')).catch(unlessGone);
  }
  return undefined;
}

/** Resolves once the change is stored, with the register as it then is. */
export async function writeChange(temporal: TemporalAccess, change: Change, known: Register): Promise<Register> {
  const workflowId = registerId(temporal);
  let register = known;
  for (let attempt = 0; attempt < WRITE_ATTEMPTS; attempt++) {
    const runId = await runWithRoom(temporal, register);
    const signal = () =>
      temporal.client.workflowService.signalWorkflowExecution({
        namespace: temporal.settings.namespace,
        workflowExecution: { workflowId, runId },
        signalName: SIGNAL,
        input: { payloads: toPayloads(change) },
        requestId: randomUUID(),
      });
    const stored = runId && (await request(temporal, workflowId, signal).catch(unlessGone));
    register = await readRegister(temporal, register);
    if (stored) return register;
  }
  if (register.run) {
    throw new SteadyhandError('overloaded', 'The pauses kept changing, and this change was not stored. Try again.');
  }
  throw new SteadyhandError(
    'id_taken',
    `Another workflow has the id ${JSON.stringify(workflowId)}, under which pauses are stored. End it, and try again.`,
  );
}
