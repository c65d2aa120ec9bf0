import type { Approver } from './user.ts';

export type RequestName = 'completion' | 'tell' | 'unschedule' | 'withdraw' | 'hand_off' | 'say' | 'hand_back';

export interface Receipt {
  status:
    | 'recorded'
    | 'already_settled'
    | 'invalid'
    | 'not_found'
    | 'not_allowed'
    | 'not_handed_off'
    | 'id_taken'
    | 'queue_full'
    | 'closed';
  /** Why it was not recorded. */
  detail?: string;
  /** The turn that it began or queued. */
  turnId?: string;
}

export interface Attributed {
  /** Who the audit record names for this. The caller vouches for it, and it grants nothing. */
  operator?: Approver;
}

/** Names a request in its receipt. `about` is the id of what it was for. */
export interface RequestHead {
  request: RequestName;
  requestId: string;
  about?: string;
  by?: Approver;
}
