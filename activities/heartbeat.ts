import { Context } from '@temporalio/activity';

/** Cancellation reaches an activity only in the answer to a heartbeat, and Temporal Cloud bills each one. */
const KEEP_ALIVE_MS = 1_500;

/** Heartbeats while `work` runs. `beat` sends one at once, in place of the next. Quick work sends none. */
export async function withHeartbeat<T>(work: (beat: () => void) => Promise<T>, details?: () => unknown): Promise<T> {
  const { heartbeat } = Context.current();
  let isOver = false;
  const beat = () => {
    if (isOver) return;
    timer.refresh();
    heartbeat(details?.());
  };
  const timer = setInterval(beat, KEEP_ALIVE_MS);
  try {
    return await work(beat);
  } finally {
    isOver = true;
    clearInterval(timer);
  }
}
