import { z } from 'zod';
import { type Caller, parse } from '../http/route.ts';
import { position } from '../http/schemas.ts';
import type { FrontEndEvent } from './front-end-view.ts';
import { frame } from './streams.ts';

/** What the routes that stream a conversation's events have in common. */
export const RESUMABLE = {
  headers: { 'Last-Event-ID': 'The cursor to resume after. It takes the place of `after`.' },
  query: z.object({ after: position.describe('A cursor. Default: from the beginning.') }),
};

export const resumePoint = ({ context }: Caller, query: { after?: number }): number =>
  parse(position, context.req.header('last-event-id') || query.after, 'Last-Event-ID') ?? 0;

export function streamEvents(
  { streams, context, user }: Caller,
  after: number,
  read: (signal: AbortSignal) => AsyncIterable<FrontEndEvent>,
): Response {
  return streams.open(context.req.raw, user, async function* (signal) {
    // The viewer may hold partial text from its last connection, and a snapshot is about to repeat that.
    if (after > 0) yield frame({ type: 'reset' }, { event: 'reset' });
    for await (const one of read(signal)) {
      yield frame(one, { id: 'cursor' in one ? one.cursor : undefined, event: one.type });
    }
  });
}
