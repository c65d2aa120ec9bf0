import { useEffect } from 'preact/hooks';
import { whyRefused } from '../words/endings.ts';
import type { Outbox, Outgoing } from './outbox.ts';
import type { Timeline } from './timeline.ts';

/** One conversation's messages that are on their way or have failed. Each leaves the outbox when its event comes. */
export function usePending(outbox: Outbox, id: string | undefined, { items, refusals, closed }: Timeline): Outgoing[] {
  const own = outbox.messages.filter(({ conversationId }) => conversationId === id);
  const messages = own.length > 0 ? items.filter((item) => item.kind === 'message') : [];
  const arrived = own.filter(({ turnId }) => messages.some((message) => message.turnId === turnId));
  useEffect(() => {
    for (const { key } of arrived) outbox.remove(key);
  });
  // The event can overtake the answer that names its turn.
  const seemsToHaveArrived = ({ turnId, failure, text, cursor }: Outgoing) =>
    !turnId && !failure && messages.some((message) => message.cursor > cursor && message.text === text);
  return own
    .filter((one) => !arrived.includes(one) && !seemsToHaveArrived(one))
    .map((one) => {
      const refusal = refusals[one.turnId ?? ''] ?? (closed && 'closed');
      return refusal ? { ...one, failure: whyRefused(refusal) } : one;
    });
}
