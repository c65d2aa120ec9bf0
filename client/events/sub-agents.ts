import type { Approval, ApprovalOutcome } from '../../contract/approvals.ts';
import type { EntryOf } from '../../contract/log.ts';
import { hasCode } from '../../temporal/failures.ts';
import { readEntries } from '../reading.ts';
import type { ClientAccess } from '../transport/access.ts';
import { retryWhileUnavailable } from '../transport/retry.ts';
import { pendingCalls } from './pending.ts';

/** A sub-agent's approval. Viewers keep this object, so they see its outcome after the feed has dropped it. */
export interface SubAgentApproval {
  approval: Approval;
  outcome: ApprovalOutcome | 'pending';
}

/** Follows the logs of a conversation's running sub-agents, at any depth, for their approvals. */
export class SubAgents {
  readonly waiting = new Map<string, SubAgentApproval>();
  /** How far each one's log has been read. */
  readonly #positions = new Map<string, number>();
  readonly #temporal: ClientAccess;
  readonly #feed: { signal: AbortSignal; notify(): void; fail(error: unknown): void };

  constructor(temporal: ClientAccess, feed: { signal: AbortSignal; notify(): void; fail(error: unknown): void }) {
    this.#temporal = temporal;
    this.#feed = feed;
  }

  follow(ids: string[]): void {
    for (const id of ids) if (!this.#positions.has(id)) this.#follow(id).catch(this.#feed.fail);
  }

  /** Reads the outcomes that are due, so that none comes after the end of the call that it belongs to. */
  async catchUp(): Promise<void> {
    const ids = new Set([...this.waiting.values()].map(({ approval }) => approval.conversationId));
    await Promise.all([...ids].map((id) => this.#read(id).catch(unlessDeleted)));
  }

  async #follow(id: string): Promise<void> {
    const { signal } = this.#feed;
    const { watcher, release } = this.#temporal.watchers.acquire(id);
    this.#positions.set(id, 0);
    try {
      for (;;) {
        const [seen, ended] = [watcher.counts.task, watcher.ended];
        await retryWhileUnavailable(() => this.#read(id), signal);
        if (ended) break;
        this.follow((await retryWhileUnavailable(() => pendingCalls(this.#temporal, id), signal)).subAgents);
        await watcher.waitForChange('task', seen, signal);
      }
    } catch (error) {
      unlessDeleted(error);
    } finally {
      release();
      this.#positions.delete(id);
    }
    // The sub-agent was deleted while they waited.
    for (const { approval } of this.waiting.values()) {
      if (approval.conversationId === id) this.#settle(approval.id, 'withdrawn');
    }
    this.#feed.notify();
  }

  async #read(id: string): Promise<void> {
    for await (const entry of readEntries(this.#temporal, id, { from: this.#positions.get(id) ?? 0 })) {
      // Two reads can overlap.
      if (entry.seq < (this.#positions.get(id) ?? Number.POSITIVE_INFINITY)) continue;
      this.#positions.set(id, entry.seq + 1);
      if (entry.type === 'decision') this.#vote(entry);
      if (entry.type === 'approval_settled') this.#settle(entry.approvalId, entry.outcome);
      if (entry.type === 'approval_requested') {
        this.waiting.set(entry.approval.id, { approval: entry.approval, outcome: 'pending' });
      }
    }
    this.#feed.notify();
  }

  #vote({ decision: { approvalId = '', verdict, approver, reason }, result, at }: EntryOf<'decision'>): void {
    const waiting = this.waiting.get(approvalId);
    if (!waiting || !approver || verdict !== 'approve' || result.status !== 'recorded' || result.replacedBy) return;
    const { votes } = waiting.approval;
    if (votes.some((vote) => vote.approver.id === approver.id)) return;
    const vote = { approver, at: new Date(at).toISOString(), ...(reason !== undefined && { reason }) };
    waiting.approval = { ...waiting.approval, votes: [...votes, vote] };
  }

  #settle(approvalId: string, outcome: ApprovalOutcome): void {
    const waiting = this.waiting.get(approvalId);
    if (waiting) waiting.outcome = outcome;
    this.waiting.delete(approvalId);
  }
}

function unlessDeleted(error: unknown): void {
  if (!hasCode(error, 'not_found')) throw error;
}
