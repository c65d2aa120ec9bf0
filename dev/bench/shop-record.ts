// A year of a shop's conversations, written to a record as workers would deliver them.
import type { RecordStore } from 'steadyhand/record';
import { inParallel } from './sampling.ts';

type Batch = Parameters<RecordStore['append']>[0];

export const CALLS_EACH = 50;
export const APPROVED_EACH = 5;
export const TENANT = 'shop';
export const DAY_MS = 86_400_000;

export const customer = (n: number) => ({ id: `customer-${n % 5_000}`, tenant: TENANT });
export const approver = (n: number) => ({ id: `employee-${n % 20}`, tenant: TENANT, roles: ['finance', 'operator'] });
export const orderId = (conversation: number, call: number): string => `A${conversation}-${call}X`;

/** Each conversation has five refunds that were approved, and every other one ends with a refund that waits. */
function conversation(n: number, count: number, now: number): Batch {
  const [id, user, startedAt] = [
    `conversation-${n}`,
    customer(n),
    now - Math.round((365 * DAY_MS * (count - n)) / count),
  ];
  const entries: object[] = [];
  const add = (type: string, fields: object) =>
    entries.push({ type, turnId: 'turn', ...fields, seq: entries.length, at: startedAt + entries.length });
  for (let call = 0; call < CALLS_EACH; call++) {
    const waits = n % 2 === 0 && call === CALLS_EACH - 1;
    const isRefund = waits || call % (CALLS_EACH / APPROVED_EACH) === 0;
    const ofCall = { callId: `toolu_${call}`, tool: isRefund ? 'refund_order' : 'get_order' };
    const cents = ((n * CALLS_EACH + call) * 7_919) % 60_000;
    const input = { orderId: orderId(n, call), ...(isRefund && { cents }) };
    add('call_requested', { ...ofCall, input });
    if (isRefund) {
      const approvalId = `${id}~${call}`;
      const approval = {
        ...{ id: approvalId, conversationId: id, rootConversationId: id, agent: 'support', turnId: 'turn', ...ofCall },
        ...{ input, requester: user, needs: [{ role: 'finance', count: 1 }], votes: [], background: false },
        preview: `Refund ${cents} cents of order ${input.orderId} to the card that paid for it.`,
        requestedAt: new Date(startedAt + entries.length).toISOString(),
        expiresAt: new Date(now + DAY_MS + cents * 1000).toISOString(),
      };
      add('approval_requested', { approval });
      if (waits) break;
      const decision = { approvalId, verdict: 'approve', approver: approver(n) };
      add('decision', { decision, result: { decisionId: approvalId, status: 'recorded', outcome: 'approved' } });
      add('approval_settled', { ...ofCall, approvalId, outcome: 'approved' });
    }
    add('call_finished', { ...ofCall, outcome: 'ok', attempts: 1 });
  }
  const owner = { key: crypto.randomUUID(), id, agent: 'support', user, startedAt };
  return { owner, runId: owner.key, asOf: now, length: entries.length, entries: entries as Batch['entries'] };
}

export async function fill(record: RecordStore, count: number, now: number): Promise<void> {
  await inParallel(count, record.dialect === 'postgres' ? 4 : 1, async (n) => {
    const { status } = await record.append(conversation(n, count, now));
    if (status !== 'stored') throw new Error(`The record answered a conversation with "${status}".`);
    if ((n + 1) % 2_000 === 0) console.error(`${record.dialect}: ${n + 1} of ${count} conversations`);
  });
}
