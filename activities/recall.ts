import { hasCode } from '../connection/failures.ts';
import type { Activities } from '../contract/activities.ts';
import { type EntryOf, succeeded } from '../contract/log.ts';
import { jsonBytes, SIZES } from '../contract/sizes.ts';
import { readLog } from '../store/log-reader.ts';
import { type Link, quoted, request, type Target } from '../store/queries.ts';
import { withHeartbeat } from './heartbeat.ts';
import { currentRun, type Host, linkOf } from './host.ts';

type Attempt = EntryOf<'attempt_started'>;

const MOST_RECALLED = 500;
const CLOSE_EVENT_ONLY = 2;

async function lastRunOf(link: Link, id: string, runId: string): Promise<string> {
  const { history } = await request(link, id, () =>
    link.client.workflowService.getWorkflowExecutionHistory({
      namespace: link.settings.namespace,
      execution: { workflowId: id, runId },
      historyEventFilterType: CLOSE_EVENT_ONLY,
    }),
  );
  const next = history?.events?.at(-1)?.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
  return next ? lastRunOf(link, id, next) : runId;
}

/** Where each abandoned branch ended. The known run's is followed directly, because visibility may lag. */
async function abandonedRuns(link: Link, run: Target, knownRun: string, since: number): Promise<Set<string>> {
  const runs = new Set([await lastRunOf(link, run.id, knownRun)]);
  const query = `WorkflowId = ${quoted(run.id)} AND ExecutionStatus != 'ContinuedAsNew'`;
  for await (const { runId, closeTime } of link.client.workflow.list({ query })) {
    if (runId !== run.runId && (closeTime?.getTime() ?? since) >= since) runs.add(runId);
  }
  return runs;
}

/** A branch's attempts at writes, less those of calls that it knows changed nothing. */
async function writesOf(link: Link, run: Target, from: number) {
  const attempts = new Map<string, Attempt>();
  const finished = new Set<string>();
  for await (const entry of readLog(link, run, { from })) {
    if (entry.type === 'attempt_started' && entry.effect !== 'read') attempts.set(entry.callId, entry);
    if (entry.type !== 'call_finished') continue;
    finished.add(entry.callId);
    const changedNothing = !succeeded(entry.outcome) && entry.outcome !== 'unknown';
    if (changedNothing && !attempts.get(entry.callId)?.subAgent) attempts.delete(entry.callId);
  }
  return { attempts, finished };
}

async function forgottenWrites(link: Link, knownRun: string, knownSince: number, from: number): Promise<Attempt[]> {
  const run = currentRun();
  const ours = await writesOf(link, run, from);
  const remembered = ({ callId, seq, at }: Attempt) =>
    ours.finished.has(callId) && ours.attempts.get(callId)?.seq === seq && ours.attempts.get(callId)?.at === at;
  const forgotten = new Map<string, Attempt>();
  for (const runId of await abandonedRuns(link, run, knownRun, knownSince)) {
    const { attempts } = await writesOf(link, { id: run.id, runId }, from);
    for (const attempt of attempts.values()) if (!remembered(attempt)) forgotten.set(attempt.callId, attempt);
  }
  const latest = [...forgotten.values()].slice(-MOST_RECALLED);
  return jsonBytes(latest) <= SIZES.argumentBytesPerReply ? latest : latest.map((one) => ({ ...one, input: null }));
}

/** A reset forgets the activities after its point. The runs that it abandoned still know which writes they tried. */
export const recallActivity =
  (host: Host): Activities['steadyhand.recall'] =>
  ({ knownRun, knownSince, from }) =>
    withHeartbeat(async () => {
      const forgotten = await forgottenWrites(linkOf(host), knownRun, knownSince, from).catch((error: unknown) => {
        if (hasCode(error, 'not_found')) return undefined;
        throw error;
      });
      return { runId: currentRun().runId, forgotten };
    });
