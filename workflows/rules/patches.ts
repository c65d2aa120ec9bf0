/**
 * Every change to a command, a log entry, a recorded sentence or a random draw since release 1. `patched(id)` is false
 * only while an older history replays. It adds events to a run, so ask last, when the outcome would really differ.
 */
export type Patch =
  /** A message may hold `search_result` and `container_upload` blocks. Release 1 refused it. */
  | 'more-message-blocks'
  /** `approval_settled` notices say who and why, which counts towards the size at which old notices give way. */
  | 'settled-by-in-notices';
