import { Context } from '@temporalio/activity';

/** Heartbeats also carry cancellation to the activity, so they are far more frequent than their timeout needs. */
const KEEP_ALIVE_MS = 500;
const POLL_MS = 50;

/** Heartbeats while `work` runs, and promptly whenever `details` gives a new object. Quick work sends none. */
export async function withHeartbeat<T>(work: () => Promise<T>, details?: () => unknown): Promise<T> {
  const { heartbeat } = Context.current();
  let last = { at: Date.now(), details: details?.() };
  const timer = setInterval(
    () => {
      const now = { at: Date.now(), details: details?.() };
      if (now.details === last.details && now.at - last.at < KEEP_ALIVE_MS - POLL_MS) return;
      last = now;
      heartbeat(now.details);
    },
    details ? POLL_MS : KEEP_ALIVE_MS,
  );
  try {
    return await work();
  } finally {
    clearInterval(timer);
  }
}
