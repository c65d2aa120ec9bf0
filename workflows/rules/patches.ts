/**
 * Every change to a command, a log entry, a recorded sentence or a random draw since release 1. `patched(id)` is false
 * only while an older history replays. It adds events to a run, so ask last, when the outcome would really differ.
 */
export type Patch = never;
