import { setTimeout as sleep } from 'node:timers/promises';
import type { Conversation } from '../../client/conversation.ts';
import { isTemporary } from '../../client/transport/retry.ts';

export type Outage = { kind: 'outage'; message: string };

const EVERY_MS = 1_000;

/** What a conversation's own events do not tell: that nobody works on it. Each outage is reported once. */
export async function* outagesOf(
  conversation: Conversation,
  { isWaiting, signal }: { isWaiting(): boolean; signal: AbortSignal },
): AsyncGenerator<Outage> {
  for (let reported = false; ; ) {
    await sleep(EVERY_MS, undefined, { signal });
    if (!isWaiting()) continue;
    try {
      await conversation.state();
      reported = false;
    } catch (error) {
      // After any other failure, the poll is repeated in a second.
      if (reported || !isTemporary(error)) continue;
      reported = true;
      yield { kind: 'outage', message: error.message };
    }
  }
}
