import type { Hold } from './budgets.ts';
import type { Approver } from './user.ts';

export type Effect = 'read' | 'idempotent-write' | 'write';

/** A write that may or may not have happened. It waits for an operator to settle it. */
export interface UnknownWrite {
  id: string;
  conversationId: string;
  turnId: string;
  callId: string;
  tool: string;
  /** The arguments, with secret fields masked. */
  input: unknown;
  /** What to look for in the backend's records. */
  idempotencyKey: string;
  /** The tool's business key, if it has one. */
  key?: string;
  /** What it holds in budgets until it is settled. */
  holds?: Hold[];
  cause: DoubtCause;
  since: string;
}

/** An unknown write with whose it is. */
export interface OwnedWrite extends UnknownWrite {
  user: Approver;
  agent: string;
}

export type DoubtCause = 'error' | 'timeout' | 'worker_lost' | 'reset' | 'terminated' | 'not_completed';

export type Blocker = Pick<UnknownWrite, 'tool' | 'key'>;

/** A write of the conversation `sourceId` that is unknown or under way there, and so must not be repeated in its fork. */
export interface SourceBlocker extends Blocker {
  sourceId: string;
  callId: string;
  /** Set once its outcome is unknown. */
  writeId?: string;
  /** The source's log has been read up to here. */
  from: number;
}

/** The `settlement` signal. */
export interface Settlement {
  writeId: string;
  outcome: 'applied' | 'not_applied';
  operator: { id: string };
  /** Shown to the model, for example the backend's reference number. */
  note?: string;
  settlementId?: string;
}

/** What came of an operator's settling of an unknown write. */
export interface SettlementResult {
  status: 'recorded' | 'already_settled' | 'invalid' | 'not_found' | 'unconfirmed';
  settlementId: string;
  detail?: string;
}
