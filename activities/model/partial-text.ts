import { activityInfo, log } from '@temporalio/activity';
import { type Broadcast, type PlacedDraft, type ReplyHeartbeat, senderOf, toHeartbeat } from '../../contract/drafts.ts';
import type { Agent } from '../../definitions/agent.ts';
import { sendDraft } from '../../temporal/draft-channel.ts';
import { currentRun, type Host, temporalOf } from '../host.ts';
import { DraftSlicer } from './draft-slicer.ts';

/** Takes a reply to its viewers while it is written. */
export interface PartialText {
  show(draft: PlacedDraft): void;
  /** Call it once for each heartbeat. */
  nextHeartbeat(): ReplyHeartbeat | undefined;
  stop(): void;
}

const LEAST_INTERVAL_MS = 125;
/** As long as a request to the model may last. A timer overflows at 25 days. */
const MOST_INTERVAL_MS = 60 * 60_000;
/** Words that come together leave together, and a reply that is over by then sends nothing. */
const GATHER_MS = 25;
/** Half a second's worth at full speed, which is the longest that a viewer waits between two looks. */
const HEARTBEAT_REPEATS = 4;
/** While no words come, a viewer that has just begun to listen still gets a whole draft. */
const REBROADCAST_MS = 500;

/** Releases the latest draft promptly, but at most once in `intervalMs`. */
function paced(intervalMs: number, release: (draft: PlacedDraft) => void): Pick<PartialText, 'show' | 'stop'> {
  let latest: PlacedDraft;
  let releasedAt = Number.NEGATIVE_INFINITY;
  let timer: NodeJS.Timeout | undefined;
  const fire = () => {
    [timer, releasedAt] = [undefined, performance.now()];
    release(latest);
  };
  return {
    show(draft) {
      latest = draft;
      timer ??= setTimeout(fire, Math.max(GATHER_MS, releasedAt + intervalMs - performance.now()));
    },
    stop: () => clearTimeout(timer),
  };
}

function byHeartbeat(intervalMs: number, beat: () => void): PartialText {
  const { attempt } = activityInfo();
  const slicer = new DraftSlicer(HEARTBEAT_REPEATS);
  let released: PlacedDraft | undefined;
  return {
    ...paced(intervalMs, (draft) => {
      released = draft;
      beat();
    }),
    nextHeartbeat: () => released && toHeartbeat(slicer.next(released, performance.now()), attempt),
  };
}

function byBroadcast(intervalMs: number, broadcast: Broadcast, host: Host): PartialText {
  const [temporal, { id, runId }, { activityId, attempt }] = [temporalOf(host), currentRun(), activityInfo()];
  const sender = senderOf(runId, activityId, attempt);
  const slicer = new DraftSlicer(1);
  let released: PlacedDraft | undefined;
  let [isSending, hasWarned] = [false, false];
  // Nothing waits for this, and nothing queues up behind a slow database: the next piece is longer instead.
  const send = async () => {
    if (!released || isSending) return;
    const piece = slicer.next(released, performance.now());
    if (!piece.text && !piece.thinking) return;
    isSending = true;
    await sendDraft(broadcast, temporal, id, { sender, piece }).catch((error: unknown) => {
      if (!hasWarned)
        log.warn('Partial text could not be sent. Viewers get the reply when it is stored', { error: String(error) });
      hasWarned = true;
    });
    isSending = false;
  };
  const again = setInterval(send, REBROADCAST_MS);
  const pace = paced(intervalMs, (draft) => {
    released = draft;
    again.refresh();
    void send();
  });
  return {
    show: pace.show,
    nextHeartbeat: () => ({ textless: true, broadcast: true }),
    stop() {
      pace.stop();
      clearInterval(again);
    },
  };
}

const NONE: PartialText = { show() {}, nextHeartbeat: () => ({ textless: true }), stop() {} };

/** `beat` sends a heartbeat at once. */
export function partialTextFor(host: Host, agent: Agent, beat: () => void): PartialText {
  // Nothing of a reply is shown before the guards have passed it.
  if (agent.partialTextMs === false || agent.guards?.some((guard) => guard.answer)) return NONE;
  const intervalMs = Math.min(Math.max(agent.partialTextMs, LEAST_INTERVAL_MS), MOST_INTERVAL_MS);
  if (host.record?.broadcast) return byBroadcast(intervalMs, host.record.broadcast, host);
  // The worker drops a heartbeat that another overtakes within its throttle.
  return byHeartbeat(Math.max(intervalMs, (host.heartbeatThrottleMs ?? 0) + GATHER_MS), beat);
}
