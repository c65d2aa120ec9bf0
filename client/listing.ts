import type { WorkflowExecutionInfo } from '@temporalio/client';
import { explain, hasCode } from '../connection/failures.ts';
import type { ConversationMemo, ConversationState, ConversationStatus } from '../contract/conversations.ts';
import { WORKFLOWS } from '../contract/names.ts';
import type { Approver } from '../contract/user.ts';
import { type Link, quoted } from '../store/queries.ts';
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

export function summarize(info: Omit<WorkflowExecutionInfo, 'raw'>): ConversationSummary | undefined {
  const memo = info.memo?.steadyhand as ConversationMemo | undefined;
  if (info.type !== WORKFLOWS.conversation || !memo) return undefined;
  const isOpen = ['RUNNING', 'PAUSED', 'CONTINUED_AS_NEW'].includes(info.status.name);
  const [status = 'idle'] = (info.searchAttributes.SteadyhandStatus ?? []) as ConversationStatus[];
  return { id: info.workflowId, ...memo, status: isOpen ? status : 'closed', updatedAt: info.startTime.toISOString() };
}

/** The conversations on this client's task queue that match every clause, each once. */
export async function* search(
  link: Link,
  clauses: (string | false | undefined)[],
): AsyncGenerator<WorkflowExecutionInfo> {
  const scope = [`WorkflowType = '${WORKFLOWS.conversation}'`, `TaskQueue = ${quoted(link.settings.taskQueue)}`];
  const query = [...scope, "ExecutionStatus != 'ContinuedAsNew'", ...clauses.filter(Boolean)].join(' AND ');
  const seen = new Set<string>();
  try {
    for await (const info of link.client.workflow.list({ query, pageSize: 100 })) {
      if (seen.has(info.workflowId)) continue;
      seen.add(info.workflowId);
      yield info;
    }
  } catch (error) {
    throw explain(error, link.settings);
  }
}

/** The search finds candidates. Their workflows say how things stand now. */
export async function* statesOf(
  link: Link,
  found: AsyncIterable<{ workflowId: string }> | Iterable<{ workflowId: string }>,
): AsyncGenerator<ConversationState> {
  let batch: string[] = [];
  const ask = async () => {
    const asking = batch.map((id) =>
      stateOf(link, id).catch((error: unknown) => {
        if (hasCode(error, 'not_found')) return [];
        throw error;
      }),
    );
    batch = [];
    return (await Promise.all(asking)).flat();
  };
  for await (const { workflowId } of found) if (batch.push(workflowId) >= QUERIES_AT_ONCE) yield* await ask();
  yield* await ask();
}
