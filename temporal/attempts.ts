// What a run's history says of its tools. Reading it needs no worker, so it works when the workflow cannot be replayed.
import { ATTEMPT_FAILURES, type AttemptInput, type AttemptResult } from '../contract/activities.ts';
import { toolActivityName } from '../contract/names.ts';
import { mask } from '../contract/paths.ts';
import { isTooDeep } from '../contract/sizes.ts';
import type { HistoryEvent } from './history.ts';
import { decodeFirst } from './payloads.ts';
import type { TemporalAccess } from './queries.ts';

export interface PastAttempt {
  call: AttemptInput;
  scheduled: HistoryEvent;
  ended?: HistoryEvent;
  /** `doubtful` also stands for an attempt that never ended, and for one that started a job. */
  outcome: 'ok' | 'error' | 'delegate' | 'not_applied' | 'doubtful';
  startedJob?: boolean;
}

const SCHEDULE_TO_START = 2;

/** The arguments as the log would show them. Release 1 let in some that are too deep to handle. */
export function shownArguments({ input, plan }: AttemptInput): unknown {
  if (isTooDeep(input) || isTooDeep(plan.parsed)) return null;
  return plan.secret ? mask(input, plan.secret) : (plan.parsed ?? input);
}

/** Each attempt at a tool, in the order in which they were scheduled. */
export async function attemptsIn(temporal: TemporalAccess, workflowId: string, events: HistoryEvent[]) {
  const attempts = new Map<string, PastAttempt>();
  const contextOf = (scheduled: HistoryEvent) => {
    const activityId = scheduled.activityTaskScheduledEventAttributes?.activityId ?? undefined;
    return {
      type: 'activity',
      namespace: temporal.settings.namespace,
      workflowId,
      activityId,
      isLocal: false,
    } as const;
  };
  for (const event of events) {
    const { activityTaskScheduledEventAttributes: start, activityTaskCompletedEventAttributes: done } = event;
    const { activityTaskFailedEventAttributes: failed, activityTaskTimedOutEventAttributes: timedOut } = event;
    if (start?.activityType?.name?.startsWith(toolActivityName(''))) {
      const call = await decodeFirst<AttemptInput>(temporal.client, start.input?.payloads, contextOf(event));
      if (call) attempts.set(String(event.eventId), { call, scheduled: event, outcome: 'doubtful' });
    }
    const attempt = attempts.get(String((done ?? failed ?? timedOut)?.scheduledEventId));
    if (!attempt) continue;
    attempt.ended = event;
    const result = await decodeFirst<AttemptResult>(
      temporal.client,
      done?.result?.payloads,
      contextOf(attempt.scheduled),
    );
    if (result?.kind === 'waiting') attempt.startedJob = true;
    const changedNothing =
      (result !== undefined && result.kind !== 'waiting') ||
      failed?.failure?.applicationFailureInfo?.type === ATTEMPT_FAILURES.notApplied ||
      timedOut?.failure?.timeoutFailureInfo?.timeoutType === SCHEDULE_TO_START;
    if (result?.kind === 'ok' || result?.kind === 'error' || result?.kind === 'delegate') attempt.outcome = result.kind;
    else if (changedNothing) attempt.outcome = 'not_applied';
  }
  return [...attempts.values()];
}
