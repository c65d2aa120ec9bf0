import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../client/connect.ts';
import { isTemporary } from '../../client/transport/retry.ts';
import type { Approval } from '../../contract/approvals.ts';
import type { ConversationState } from '../../contract/conversations.ts';
import { userTag, WAITING_FOR } from '../../contract/tags.ts';

export type PollResult = { kind: 'sub_agent_approvals'; approvals: Approval[] } | { kind: 'outage'; message: string };

const EVERY_MS = 1_000;

async function subAgentApprovals(client: Client, { id, user }: ConversationState): Promise<Approval[]> {
  const query = [
    "ExecutionStatus = 'Running' AND SteadyhandOwner IS NOT NULL",
    `SteadyhandUser = '${userTag(user)}' AND SteadyhandWaitingFor = '${WAITING_FOR.approval}'`,
  ].join(' AND ');
  const found: Approval[] = [];
  for await (const { workflowId } of client.temporal.workflow.list({ query })) {
    if (workflowId.startsWith(`${id}/`)) found.push(...(await client.conversations.get(workflowId).state()).approvals);
  }
  return found.filter((approval) => approval.rootConversationId === id);
}

/** What a conversation's own events do not tell: that its sub-agents wait for people, or that nobody works on it. */
export async function* pollConversation(
  client: Client,
  id: string,
  { isWaiting, signal }: { isWaiting(): boolean; signal: AbortSignal },
): AsyncGenerator<PollResult> {
  for (let reported = false; ; ) {
    await sleep(EVERY_MS, undefined, { signal });
    if (!isWaiting()) continue;
    try {
      const approvals = await subAgentApprovals(client, await client.conversations.get(id).state());
      yield { kind: 'sub_agent_approvals', approvals };
      reported = false;
    } catch (error) {
      // After any other failure, the poll is repeated in a second.
      if (reported || !isTemporary(error)) continue;
      reported = true;
      yield { kind: 'outage', message: error.message };
    }
  }
}
