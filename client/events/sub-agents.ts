import type { ApprovalOutcome } from '../../contract/approvals.ts';
import type { CallOutcome, EntryOf, LogEntry } from '../../contract/log.ts';
import { hasCode } from '../../temporal/failures.ts';
import { readEntries } from '../reading.ts';
import type { ClientAccess } from '../transport/access.ts';
import { retryWhileUnavailable } from '../transport/retry.ts';
import type { InCallEvent } from './events.ts';
import { pendingCalls } from './pending.ts';

/** A sub-agent's approval or waiting call. Viewers keep this object, so they see its outcome after the feed has dropped it. */
export type SubAgentWait = Extract<InCallEvent, { outcome: unknown }>;

const ownerOf = (one: SubAgentWait): string =>
  (one.type === 'sub_agent_approval' ? one.approval : one.call).conversationId;

const callKey = (conversationId: string, callId: string): string => JSON.stringify([conversationId, callId]);

/** Follows the logs of a conversation's running sub-agents, at any depth, for what they wait for. */
export class SubAgents {
  readonly waiting = new Map<string, SubAgentWait>();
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
    const ids = new Set([...this.waiting.values()].map(ownerOf));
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
    for (const [key, one] of this.waiting) {
      if (ownerOf(one) === id) this.#settle(key, one.type === 'sub_agent_approval' ? 'withdrawn' : 'not_run');
    }
    this.#feed.notify();
  }

  async #read(id: string): Promise<void> {
    for await (const entry of readEntries(this.#temporal, id, { from: this.#positions.get(id) ?? 0 })) {
      // Two reads can overlap.
      if (entry.seq < (this.#positions.get(id) ?? Number.POSITIVE_INFINITY)) continue;
      this.#positions.set(id, entry.seq + 1);
      this.#take(id, entry);
    }
    this.#feed.notify();
  }

  #take(id: string, entry: LogEntry): void {
    const outcome = 'pending';
    if (entry.type === 'approval_requested') {
      this.waiting.set(entry.approval.id, { type: 'sub_agent_approval', approval: entry.approval, outcome });
    } else if (entry.type === 'decision') {
      this.#vote(entry);
    } else if (entry.type === 'approval_settled') {
      this.#settle(entry.approvalId, entry.outcome);
    } else if (entry.type === 'call_waiting') {
      this.waiting.set(callKey(id, entry.callId), { type: 'sub_agent_waiting', call: entry.call, outcome });
    } else if (entry.type === 'call_progress') {
      const waiting = this.waiting.get(callKey(id, entry.callId));
      if (waiting?.type === 'sub_agent_waiting') waiting.call = { ...waiting.call, progress: entry.text };
    } else if (entry.type === 'call_finished') {
      this.#settle(callKey(id, entry.callId), entry.outcome);
    }
  }

  #vote({ decision: { approvalId = '', verdict, approver, reason }, result, at }: EntryOf<'decision'>): void {
    const waiting = this.waiting.get(approvalId);
    if (waiting?.type !== 'sub_agent_approval') return;
    if (!approver || verdict !== 'approve' || result.status !== 'recorded' || result.replacedBy) return;
    const { votes } = waiting.approval;
    if (votes.some((vote) => vote.approver.id === approver.id)) return;
    const vote = { approver, at: new Date(at).toISOString(), ...(reason !== undefined && { reason }) };
    waiting.approval = { ...waiting.approval, votes: [...votes, vote] };
  }

  #settle(key: string, outcome: ApprovalOutcome | CallOutcome): void {
    const waiting = this.waiting.get(key);
    if (waiting) waiting.outcome = outcome;
    this.waiting.delete(key);
  }
}

function unlessDeleted(error: unknown): void {
  if (!hasCode(error, 'not_found')) throw error;
}
