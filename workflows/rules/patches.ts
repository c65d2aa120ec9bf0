/**
 * Every change to a command, a log entry, a recorded sentence or a random draw since release 1. `patched(id)` is false
 * only while an older history replays. It adds events to a run, so ask last, when the outcome would really differ.
 */
export type Patch =
  /** A message may hold `search_result` and `container_upload` blocks. Release 1 refused it. */
  | 'more-message-blocks'
  /** `approval_settled` notices say who and why, which counts towards the size at which old notices give way. */
  | 'settled-by-in-notices'
  /** A call that runs alone also waits for the approvals of its reply's earlier calls. */
  | 'alone-keeps-order'
  /** A call that was denied is not put to people again until the user has spoken. */
  | 'denials-stand'
  /** The guards against repeats do not depend on the order in which a reply's calls finish. */
  | 'count-repeats-by-round'
  /** A signal with a field past the depth limit is refused under its own id. */
  | 'depth-limit'
  /** A run notices a reset to the task in which the run before it continued as new. */
  | 'reset-across-runs'
  /** A sub-agent that can write starts only after a check for a reset. */
  | 'check-reset-before-sub-agent'
  /** A write is answered as denied, expired or not run only after a check for a reset. */
  | 'check-reset-before-refusal'
  /** An open call that a reset's abandoned run tried under another key is unknown by that key. */
  | 'reset-keeps-tried-key'
  /** A notice is posted even if no worker has yet said whether there is a notifier. */
  | 'notify-without-policy'
  /** A run continues as new beside sub-agents, and whatever it is doing once it is critically full. */
  | 'continue-while-busy'
  /** The signals for waiting calls, events and hand-offs are heard, as are a message's `context` and `steer`. */
  | 'waiting-and-waking'
  /** A sub-agent is told what the user says meanwhile, for its approvers. */
  | 'sub-agents-hear-user'
  /** The signal `description` is heard. */
  | 'descriptions'
  /** Each task that begins while a local activity runs sends a command. */
  | 'timer-in-every-task';
