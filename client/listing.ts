import type { WorkflowExecutionInfo } from '@temporalio/client';
import type { ConversationMemo, ConversationState, ConversationStatus } from '../contract/conversations.ts';
import { WORKFLOWS } from '../contract/names.ts';
import type { Approver } from '../contract/user.ts';
import { explain, hasCode } from '../temporal/failures.ts';
import { quoted, type TemporalAccess } from '../temporal/queries.ts';
import { stateOf } from './conversation.ts';

/** What the server knows of a conversation without a worker. `status` can lag by a moment. */
export interface ConversationSummary {
  id: string;
  agent: string;
  user: Approver;
  status: ConversationStatus | 'closed';
  /** Set for a sub-agent. */
  parentId?: string;
  /** When its current run started. */
  updatedAt: string;
}

const QUERIES_AT_ONCE = 20;
/** Longer than a workflow task's timeout, which is what a lost task costs. */
const STATE_TIMEOUT_MS = 15_000;

export function summarize(info: Omit<WorkflowExecutionInfo, 'raw'>): ConversationSummary | undefined {
  const memo = info.memo?.steadyhand as ConversationMemo | undefined;
  if (info.type !== WORKFLOWS.conversation || !memo) return undefined;
  const isOpen = ['RUNNING', 'PAUSED', 'CONTINUED_AS_NEW'].includes(info.status.name);
  const [status = 'idle'] = (info.searchAttributes.SteadyhandStatus ?? []) as ConversationStatus[];
  return { id: info.workflowId, ...memo, status: isOpen ? status : 'closed', updatedAt: info.startTime.toISOString() };
}

/** The conversations on this client's task queue that match every clause, each once. */
export async function* search(
  temporal: TemporalAccess,
  clauses: (string | false | undefined)[],
): AsyncGenerator<WorkflowExecutionInfo> {
  const scope = [`WorkflowType = '${WORKFLOWS.conversation}'`, `TaskQueue = ${quoted(temporal.settings.taskQueue)}`];
  const query = [...scope, "ExecutionStatus != 'ContinuedAsNew'", ...clauses.filter(Boolean)].join(' AND ');
  const seen = new Set<string>();
  try {
    for await (const info of temporal.client.workflow.list({ query, pageSize: 100 })) {
      if (seen.has(info.workflowId)) continue;
      seen.add(info.workflowId);
      yield info;
    }
  } catch (error) {
    throw explain(error, temporal.settings);
  }
}

/**
 * Queries the current state of each conversation that a search found. A stuck conversation must not hide the others, so
 * it is left out with a warning, unless none answers.
 */
export async function* statesOf(
  temporal: TemporalAccess,
  found: AsyncIterable<{ workflowId: string }> | Iterable<{ workflowId: string }>,
): AsyncGenerator<ConversationState> {
  let batch: string[] = [];
  let anyAnswered = false;
  const ask = async () => {
    const ids = batch;
    batch = [];
    const answers = await Promise.allSettled(ids.map((id) => stateOf(temporal, id, STATE_TIMEOUT_MS)));
    const states = answers.flatMap((answer) => (answer.status === 'fulfilled' ? [answer.value] : []));
    anyAnswered ||= states.length > 0;
    for (const [index, answer] of answers.entries()) {
      if (answer.status === 'fulfilled' || hasCode(answer.reason, 'not_found')) continue;
      if (!anyAnswered || !hasCode(answer.reason, 'no_worker')) throw answer.reason;
      const left = `The conversation ${JSON.stringify(ids[index])} does not answer, and is left out of this list.`;
      process.emitWarning(`${left} The Temporal UI says why.`, 'SteadyhandWarning');
    }
    return states;
  };
  for await (const { workflowId } of found) if (batch.push(workflowId) >= QUERIES_AT_ONCE) yield* await ask();
  yield* await ask();
}
