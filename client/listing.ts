import type { WorkflowExecutionInfo } from '@temporalio/client';
import type { ConversationMemo, ConversationState, ConversationStatus } from '../contract/conversations.ts';
import { DESCRIPTION_MEMO, type Description } from '../contract/description.ts';
import { WORKFLOWS } from '../contract/names.ts';
import { WAITING_FOR } from '../contract/tags.ts';
import type { Approver } from '../contract/user.ts';
import { hasCode } from '../temporal/failures.ts';
import { isOpen, latestEvents, timeOf } from '../temporal/history.ts';
import { quoted } from '../temporal/queries.ts';
import { explainRequest } from '../temporal/requests.ts';
import { stateOf } from './reading.ts';
import type { ClientAccess } from './transport/access.ts';
import { warn } from './warn.ts';

const WAITS = ['approval', 'settlement', 'completion', 'answer', 'schedule', 'staff'] as const;

/** What the server knows of a conversation without a worker. `status` can lag by a moment. */
export interface ConversationSummary extends Description {
  id: string;
  agent: string;
  user: Approver;
  status: ConversationStatus | 'closed';
  /** Whatever it waits for, if anything. `status` names only the most pressing. */
  waitingFor?: (typeof WAITS)[number][];
  /** Set for a sub-agent. */
  parentId?: string;
  /** The conversation that it is a fork of. */
  forkedFrom?: string;
  /** When anything last happened in it. */
  updatedAt: string;
}

const REQUESTS_AT_ONCE = 20;
/** Longer than a workflow task's timeout, which is what a lost task costs. */
export const STATE_TIMEOUT_MS = 15_000;

type RunInfo = Omit<WorkflowExecutionInfo, 'raw'>;

/** A summary without the part that costs another request. */
export type ConversationOwner = Omit<ConversationSummary, 'updatedAt'>;

export function ownerOf(info: RunInfo): ConversationOwner | undefined {
  const memo = info.memo?.steadyhand as ConversationMemo | undefined;
  if (info.type !== WORKFLOWS.conversation || !memo) return undefined;
  const [status = 'idle'] = (info.searchAttributes.SteadyhandStatus ?? []) as ConversationStatus[];
  const description = info.memo?.[DESCRIPTION_MEMO] as Description | undefined;
  const owner = { id: info.workflowId, ...memo, ...description };
  if (!isOpen(info)) return { ...owner, status: 'closed' };
  const tags = (info.searchAttributes.SteadyhandWaitingFor ?? []) as string[];
  const waitingFor = WAITS.filter((wait) => tags.includes(WAITING_FOR[wait]));
  return { ...owner, status, ...(waitingFor.length > 0 && { waitingFor }) };
}

/** Temporal keeps no time of the last change, so for an open run this reads its last event. Queries leave none. */
async function lastActivity(
  temporal: ClientAccess,
  { workflowId: id, closeTime, startTime, status }: RunInfo,
): Promise<Date> {
  if (closeTime && !isOpen({ status })) return closeTime;
  try {
    for await (const event of latestEvents(temporal, { id }, 1)) return new Date(timeOf(event));
  } catch (error) {
    if (!hasCode(error, 'not_found')) throw error;
  }
  return startTime;
}

export async function summarize(temporal: ClientAccess, info: RunInfo): Promise<ConversationSummary | undefined> {
  const owner = ownerOf(info);
  return owner && { ...owner, updatedAt: (await lastActivity(temporal, info)).toISOString() };
}

export async function* inBatches<T>(items: AsyncIterable<T> | Iterable<T>): AsyncGenerator<T[]> {
  let batch: T[] = [];
  for await (const item of items) {
    if (batch.push(item) < REQUESTS_AT_ONCE) continue;
    yield batch;
    batch = [];
  }
  if (batch.length > 0) yield batch;
}

type Clauses = (string | false | undefined)[];

export function visibilityQuery({ settings }: ClientAccess, clauses: Clauses): string {
  const scope = [`WorkflowType = '${WORKFLOWS.conversation}'`, `TaskQueue = ${quoted(settings.taskQueue)}`];
  return [...scope, "ExecutionStatus != 'ContinuedAsNew'", ...clauses.filter(Boolean)].join(' AND ');
}

/** The conversations on this client's task queue that match every clause, each once. */
export async function* search(temporal: ClientAccess, clauses: Clauses): AsyncGenerator<WorkflowExecutionInfo> {
  const query = visibilityQuery(temporal, clauses);
  const seen = new Set<string>();
  try {
    for await (const info of temporal.client.workflow.list({ query, pageSize: 100 })) {
      if (seen.has(info.workflowId)) continue;
      seen.add(info.workflowId);
      if (isOpen(info)) temporal.ownIds.set(info.workflowId, true);
      yield info;
    }
  } catch (error) {
    throw explainRequest(temporal, error);
  }
}

/**
 * Queries the current state of each conversation that a search found. A stuck conversation must not hide the others, so
 * it is left out with a warning, unless none answers.
 */
export async function* statesOf<Found extends { workflowId: string }>(
  temporal: ClientAccess,
  found: AsyncIterable<Found> | Iterable<Found>,
  read = ({ workflowId }: Found) => stateOf(temporal, workflowId, STATE_TIMEOUT_MS),
): AsyncGenerator<ConversationState> {
  let anyAnswered = false;
  for await (const batch of inBatches(found)) {
    const answers = await Promise.allSettled(batch.map((one) => read(one)));
    const states = answers.flatMap((answer) => (answer.status === 'fulfilled' ? [answer.value] : []));
    anyAnswered ||= states.length > 0;
    for (const [index, answer] of answers.entries()) {
      if (answer.status === 'fulfilled' || hasCode(answer.reason, 'not_found')) continue;
      if (!anyAnswered || !hasCode(answer.reason, 'no_worker', 'stuck')) throw answer.reason;
      const id = JSON.stringify(batch[index]?.workflowId);
      const why = answer.reason.code === 'stuck' ? answer.reason.message : 'The Temporal UI says why.';
      warn(`The conversation ${id} does not answer, and is left out of this list. ${why}`);
    }
    yield* states;
  }
}
