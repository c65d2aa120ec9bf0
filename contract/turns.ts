import type { PolicyRule } from './policy.ts';
import type { Usage } from './usage.ts';
import type { UnknownWrite } from './writes.ts';

export type TurnStatus = 'answered' | 'limit_reached' | 'refused' | 'interrupted' | 'failed' | 'handed_off';

/** How a turn ended. Whatever its status, check `unknownWrites`. */
export interface TurnResult<Output = unknown> {
  turnId: string;
  status: TurnStatus;
  /** Why the turn was not answered, as a stable code such as `rounds`, `closed` or `authentication_error`. */
  reason?: string;
  /** The reason as a sentence for developers and operators. */
  detail?: string;
  /** The guard or the dollar limit that ended the turn. */
  rule?: PolicyRule;
  text: string;
  /** The validated answer of an agent that has an output schema. */
  output?: Output;
  usage: Usage;
  /** Writes of this turn that may or may not have happened. */
  unknownWrites: UnknownWrite[];
  /** A tool needed the user's sign-in token, and it was missing or had expired. */
  signInRequired?: boolean;
}

export type Ending = Pick<TurnResult, 'status' | 'reason' | 'detail' | 'rule' | 'output'>;

export type MessageRefusal = 'busy' | 'queue_full' | 'closed' | 'invalid_argument';
