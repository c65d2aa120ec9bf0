import type { Activities, AttemptInput, ForgottenWrite } from '../../contract/activities.ts';
import type { ConversationInput } from '../../contract/conversations.ts';
import { SIGNALS } from '../../contract/names.ts';
import { jsonBytes, SIZES } from '../../contract/sizes.ts';
import { attemptsIn, shownArguments } from '../../temporal/attempts.ts';
import { explain, hasCode } from '../../temporal/failures.ts';
import { type HistoryEvent, timeOf } from '../../temporal/history.ts';
import { decodeFirst } from '../../temporal/payloads.ts';
import { quoted, request, type TemporalAccess } from '../../temporal/queries.ts';
import { withHeartbeat } from '../heartbeat.ts';
import { currentRun, type Host, temporalOf } from '../host.ts';

const MAX_RECALLED = 500;

async function eventsOf({ client, settings }: TemporalAccess, id: string, runId: string): Promise<HistoryEvent[]> {
  try {
    return (await client.workflow.getHandle(id, runId).fetchHistory()).events ?? [];
  } catch (error) {
    throw explain(error, settings, id);
  }
}

/** The history of each run that was abandoned since `since`. The known run is named, because visibility may lag. */
async function* abandonedHistories(temporal: TemporalAccess, knownRun: string, since: number, own: Set<string>) {
  const { id, runId: current } = currentRun();
  const runIds = new Set([knownRun]);
  for await (const { runId, closeTime } of temporal.client.workflow.list({ query: `WorkflowId = ${quoted(id)}` })) {
    if (runId !== current && closeTime && closeTime.getTime() > since) runIds.add(runId);
    if (runId !== current && !closeTime && (await endedAfter(temporal, runId, since))) runIds.add(runId);
  }
  for (const runId of runIds) {
    if (own.has(runId)) continue;
    const events = await eventsOf(temporal, id, runId);
    const next = events.at(-1)?.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
    if (next) runIds.add(next);
    yield events;
  }
}

async function endedAfter(temporal: TemporalAccess, runId: string, since: number): Promise<boolean> {
  const { id } = currentRun();
  const { closeTime } = await request(temporal, id, () => temporal.client.workflow.getHandle(id, runId).describe());
  return (closeTime?.getTime() ?? 0) > since;
}

/** A reset copies the events before its point, with their ids and times. */
const identityOf = ({ eventId, eventTime }: HistoryEvent): string =>
  `${eventId} ${eventTime?.seconds}.${eventTime?.nanos}`;

function writeOf(call: AttemptInput): ForgottenWrite {
  const { turnId, callId, tool, holds } = call;
  const { key, idempotencyKey, afterUntrusted, fingerprint, asked = fingerprint } = call.plan;
  const askedAs = [...new Set([fingerprint, asked])];
  return { turnId, callId, tool, input: shownArguments(call), key, idempotencyKey, holds, afterUntrusted, askedAs };
}

/** The writes of one history that may have taken effect, and whose ends the present run has not seen. */
async function* writesIn(temporal: TemporalAccess, events: HistoryEvent[], seen: Set<string>) {
  const attempts = await attemptsIn(temporal, currentRun().id, events);
  for (const { call, ended, outcome, startedJob } of attempts) {
    const mayHaveLanded = call.plan.effect !== 'read' && !call.plan.subAgent && ['ok', 'doubtful'].includes(outcome);
    if (mayHaveLanded && !(ended && seen.has(identityOf(ended)))) yield { ...writeOf(call), startedJob };
  }
  for (const event of events) {
    const { workflowId, input } = event.startChildWorkflowExecutionInitiatedEventAttributes ?? {};
    if (!workflowId || seen.has(identityOf(event))) continue;
    await closeSubAgent(temporal, workflowId);
    const context = { type: 'workflow', namespace: temporal.settings.namespace, workflowId } as const;
    const { parent, question } =
      (await decodeFirst<ConversationInput>(temporal.client, input?.payloads, context)) ?? {};
    // A sub-agent that release 1 started does not name its call.
    const attempt = attempts.findLast(({ call }) => `${call.seed}/${call.plan.fingerprint}` === parent?.seed);
    const write = parent?.call
      ? { ...parent.call, input: { task: question?.content }, afterUntrusted: parent.untrusted }
      : attempt && writeOf(attempt.call);
    // Only a call that can write has a key.
    if (write?.idempotencyKey) yield write;
  }
}

/** Nobody waits for a sub-agent that the reset forgot, so it must not go on to write. */
async function closeSubAgent(temporal: TemporalAccess, id: string): Promise<void> {
  try {
    await request(temporal, id, () => temporal.client.workflow.getHandle(id).signal(SIGNALS.close));
  } catch (error) {
    if (!hasCode(error, 'not_found')) throw error;
  }
}

/** The present run and its events. If it continued from a run that the reset made, that run and its events too. */
async function presentBranch(temporal: TemporalAccess, since: number) {
  const { id, runId } = currentRun();
  const [own, seen] = [new Set([runId]), new Set<string>()];
  for (const run of own) {
    const events = await eventsOf(temporal, id, run);
    for (const event of events) seen.add(identityOf(event));
    const [start] = events;
    const previous = start?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
    if (previous && timeOf(start) > since) own.add(previous);
  }
  return { own, seen };
}

async function forgottenWrites(temporal: TemporalAccess, knownRun: string, since: number): Promise<ForgottenWrite[]> {
  const { own, seen } = await presentBranch(temporal, since);
  const forgotten = new Map<string, ForgottenWrite>();
  for await (const events of abandonedHistories(temporal, knownRun, since, own)) {
    for await (const write of writesIn(temporal, events, seen))
      forgotten.set(write.callId, {
        ...write,
        startedJob: write.startedJob ?? forgotten.get(write.callId)?.startedJob,
      });
  }
  const latest = [...forgotten.values()].slice(-MAX_RECALLED);
  return jsonBytes(latest) <= SIZES.argumentBytesPerReply ? latest : latest.map((one) => ({ ...one, input: null }));
}

/**
 * A reset forgets the activities and children after its point. The runs that it abandoned still show which writes they
 * tried. Only their histories are read, because a reset is often the rescue of a run that answers no query.
 */
export const recallActivity =
  (host: Host): Activities['steadyhand.recall'] =>
  ({ knownRun, knownSince }) =>
    withHeartbeat(async () => {
      const forgotten = await forgottenWrites(temporalOf(host), knownRun, knownSince).catch((error: unknown) => {
        if (hasCode(error, 'not_found')) return undefined;
        throw error;
      });
      return { runId: currentRun().runId, forgotten, hasRecord: host.record && true };
    });
