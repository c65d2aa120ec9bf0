import type { Activities } from '../../contract/activities.ts';
import { type EntryOf, succeeded } from '../../contract/log.ts';
import { jsonBytes, SIZES } from '../../contract/sizes.ts';
import { hasCode } from '../../temporal/failures.ts';
import { readLog } from '../../temporal/log-reader.ts';
import { quoted, request, type Target, type TemporalAccess } from '../../temporal/queries.ts';
import { withHeartbeat } from '../heartbeat.ts';
import { currentRun, type Host, temporalOf } from '../host.ts';

type Attempt = EntryOf<'attempt_started'>;

const MAX_RECALLED = 500;
const CLOSE_EVENT_ONLY = 2;

async function lastRunOf(temporal: TemporalAccess, id: string, runId: string): Promise<string> {
  const { history } = await request(temporal, id, () =>
    temporal.client.workflowService.getWorkflowExecutionHistory({
      namespace: temporal.settings.namespace,
      execution: { workflowId: id, runId },
      historyEventFilterType: CLOSE_EVENT_ONLY,
    }),
  );
  const next = history?.events?.at(-1)?.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
  return next ? lastRunOf(temporal, id, next) : runId;
}

/** Where each abandoned branch ended. The known run's is followed directly, because visibility may lag. */
async function abandonedRuns(
  temporal: TemporalAccess,
  run: Target,
  knownRun: string,
  since: number,
): Promise<Set<string>> {
  const runs = new Set([await lastRunOf(temporal, run.id, knownRun)]);
  const query = `WorkflowId = ${quoted(run.id)} AND ExecutionStatus != 'ContinuedAsNew'`;
  for await (const { runId, closeTime } of temporal.client.workflow.list({ query })) {
    if (runId !== run.runId && (closeTime?.getTime() ?? since) >= since) runs.add(runId);
  }
  return runs;
}

/** A branch's attempts at writes, less those of calls that it knows changed nothing. */
async function writesOf(temporal: TemporalAccess, run: Target, from: number) {
  const attempts = new Map<string, Attempt>();
  const finished = new Set<string>();
  for await (const entry of readLog(temporal, run, { from })) {
    if (entry.type === 'attempt_started' && entry.effect !== 'read') attempts.set(entry.callId, entry);
    if (entry.type !== 'call_finished') continue;
    finished.add(entry.callId);
    const changedNothing = !succeeded(entry.outcome) && entry.outcome !== 'unknown';
    if (changedNothing && !attempts.get(entry.callId)?.subAgent) attempts.delete(entry.callId);
  }
  return { attempts, finished };
}

async function forgottenWrites(
  temporal: TemporalAccess,
  knownRun: string,
  knownSince: number,
  from: number,
): Promise<Attempt[]> {
  const run = currentRun();
  const ours = await writesOf(temporal, run, from);
  const remembered = ({ callId, seq, at }: Attempt) =>
    ours.finished.has(callId) && ours.attempts.get(callId)?.seq === seq && ours.attempts.get(callId)?.at === at;
  const forgotten = new Map<string, Attempt>();
  for (const runId of await abandonedRuns(temporal, run, knownRun, knownSince)) {
    const { attempts } = await writesOf(temporal, { id: run.id, runId }, from);
    for (const attempt of attempts.values()) if (!remembered(attempt)) forgotten.set(attempt.callId, attempt);
  }
  const latest = [...forgotten.values()].slice(-MAX_RECALLED);
  return jsonBytes(latest) <= SIZES.argumentBytesPerReply ? latest : latest.map((one) => ({ ...one, input: null }));
}

/** A reset forgets the activities after its point. The runs that it abandoned still know which writes they tried. */
export const recallActivity =
  (host: Host): Activities['steadyhand.recall'] =>
  ({ knownRun, knownSince, from }) =>
    withHeartbeat(async () => {
      const forgotten = await forgottenWrites(temporalOf(host), knownRun, knownSince, from).catch((error: unknown) => {
        if (hasCode(error, 'not_found')) return undefined;
        throw error;
      });
      return { runId: currentRun().runId, forgotten };
    });
