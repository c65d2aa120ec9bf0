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

/** Names a request in its receipt. `about` is the id of what it was for. */
export interface RequestHead {
  request: RequestName;
  requestId: string;
  about?: string;
  by?: Approver;
}
