import type { WorkflowExecutionInfo, WorkflowHandle } from '@temporalio/client';
import { SteadyhandError } from '../contract/errors.ts';
import { cut } from '../contract/sizes.ts';
import { decodeFirst } from './payloads.ts';
import { request, type TemporalAccess } from './requests.ts';

export type HistoryEvent = NonNullable<Awaited<ReturnType<WorkflowHandle['fetchHistory']>>['events']>[number];

const REASON_CHARACTERS = 1_000;

export const isOpen = ({ status }: Pick<WorkflowExecutionInfo, 'status'>): boolean =>
  ['RUNNING', 'PAUSED', 'CONTINUED_AS_NEW'].includes(status.name);

export const timeOf = ({ eventTime }: HistoryEvent): number =>
  Number(eventTime?.seconds ?? 0) * 1000 + Math.floor((eventTime?.nanos ?? 0) / 1e6);

/** A run's events, newest first. Reading them needs no worker. */
export async function* latestEvents(
  temporal: TemporalAccess,
  { id, runId }: { id: string; runId?: string },
  maximumPageSize: number,
): AsyncGenerator<HistoryEvent> {
  const run = { namespace: temporal.settings.namespace, execution: { workflowId: id, runId }, maximumPageSize };
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await request(temporal, id, () =>
      temporal.client.workflowService.getWorkflowExecutionHistoryReverse({ ...run, nextPageToken }),
    );
    yield* page.history?.events ?? [];
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
}

/** The run that an ended run continued as, if it did. */
export async function successorOf(temporal: TemporalAccess, run: { id: string; runId: string }) {
  const last = await latestEvents(temporal, run, 1).next();
  return last.done ? undefined : last.value.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
}

async function lastTaskFailure(temporal: TemporalAccess, run: { id: string; runId?: string }): Promise<string> {
  const context = { type: 'workflow', namespace: temporal.settings.namespace, workflowId: run.id } as const;
  for await (const event of latestEvents(temporal, run, 20)) {
    if (event.workflowTaskCompletedEventAttributes) break;
    if (event.workflowTaskTimedOutEventAttributes) return 'It times out';
    const { message, encodedAttributes } = event.workflowTaskFailedEventAttributes?.failure ?? {};
    const hidden = await decodeFirst<{ message?: string }>(
      temporal.client,
      encodedAttributes && [encodedAttributes],
      context,
    ).catch(() => undefined);
    const reason = hidden?.message ?? message;
    if (reason) return `The worker said: ${JSON.stringify(cut(reason, REASON_CHARACTERS))}`;
  }
  return "The worker's log says why";
}

/** The error for a conversation whose workflow task keeps failing, with the reason from its history. */
export async function stuckError(
  temporal: TemporalAccess,
  run: { id: string; runId?: string },
): Promise<SteadyhandError> {
  const what = `No worker can run the conversation ${JSON.stringify(run.id)}: its workflow task keeps failing`;
  const fix = 'Fix the worker, or reset the workflow to before the failure';
  return new SteadyhandError('stuck', `${what}. ${await lastTaskFailure(temporal, run)}. ${fix}.`);
}
