// Who takes part in the tour, and how they wait and decide.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Approval, Approver, Decision } from 'steadyhand';
import type { Client, Conversation, Turn } from 'steadyhand/client';

export const CUSTOMER: Approver = { id: 'ada' };
export const OFFICER: Approver = { id: 'omar', roles: ['payments'] };

const PATIENCE_MS = 180_000;

export async function waitForApproval(conversation: Conversation): Promise<Approval> {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(100)) {
    const { approvals, status } = await conversation.state();
    if (approvals[0]) return approvals[0];
    if (status === 'idle') break;
  }
  throw new Error('The transfer never came up for approval.');
}

export async function decide(client: Client, { id }: Approval, decision: Pick<Decision, 'verdict' | 'approver'>) {
  const { status, detail } = await client.approvals.decide(id, decision);
  if (status !== 'recorded') throw new Error(`The decision was not recorded (${status}): ${detail}`);
}

export async function answerOf(turn: Turn): Promise<string> {
  const { status, detail, unknownWrites, text } = await turn.result({ signal: AbortSignal.timeout(PATIENCE_MS) });
  if (status !== 'answered') throw new Error(`The turn ended as ${status}: ${detail}`);
  if (unknownWrites.length > 0) throw new Error('The transfer’s outcome is still unknown.');
  return text;
}
