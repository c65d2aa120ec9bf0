import { userTag } from '../../contract/tags.ts';
import type { User } from '../../contract/user.ts';
import { Problem } from '../http/problem.ts';
import type { ServerSettings } from '../options.ts';

const KEEP_ALIVE_MS = 15_000;
/** A stream ends after this long, so that its viewer is authenticated again and one that never reads goes away. */
export const LIFETIME_MS = 15 * 60_000;

const HEADERS = {
  'content-type': 'text/event-stream; charset=utf-8',
  'cache-control': 'no-store, no-transform',
  'x-accel-buffering': 'no',
};

/** JSON holds no line breaks, so no text can forge a field or an event. */
export const frame = (data: unknown, { id, event }: { id?: number; event?: string } = {}): string =>
  `${id === undefined ? '' : `id: ${id}\n`}${event ? `event: ${event}\n` : ''}data: ${JSON.stringify(data)}\n\n`;

/** The open server-sent event streams, and their limits. */
export class Streams {
  readonly #settings: ServerSettings;
  readonly #byUser = new Map<string, number>();
  #total = 0;

  constructor(settings: ServerSettings) {
    this.#settings = settings;
  }

  checkRoom(user: User): void {
    const { streams, streamsPerUser } = this.#settings.limits;
    if (this.#total < streams && (this.#byUser.get(userTag(user)) ?? 0) < streamsPerUser) return;
    const detail =
      this.#total < streams ? `You have ${streamsPerUser} streams open. Close one.` : 'The server is full.';
    throw new Problem(429, 'too_many_streams', detail, { headers: { 'retry-after': '5' } });
  }

  /** A frame is made only once the one before it has been taken, so a slow reader costs no memory. */
  open(request: Request, user: User, source: (signal: AbortSignal) => AsyncGenerator<string>): Response {
    this.checkRoom(user);
    request.signal.throwIfAborted();
    this.#count(user, 1);
    const stop = new AbortController();
    const frames = source(stop.signal);
    const encoder = new TextEncoder();
    const body = new ReadableStream<Uint8Array>({
      start: (controller) => {
        const keepAlive = () => controller.desiredSize === 1 && controller.enqueue(encoder.encode(': keep-alive\n\n'));
        const end = () => stop.abort();
        const timers = [setInterval(keepAlive, KEEP_ALIVE_MS), setTimeout(end, LIFETIME_MS)];
        request.signal.addEventListener('abort', end);
        stop.signal.addEventListener('abort', () => {
          for (const timer of timers) clearTimeout(timer);
          request.signal.removeEventListener('abort', end);
          this.#count(user, -1);
          if (stop.signal.reason !== 'cancelled') controller.close();
        });
        keepAlive();
      },
      pull: async (controller) => {
        const next = await frames.next().catch((error: unknown) => {
          if (!stop.signal.aborted) this.#settings.onError(error);
        });
        if (!next || next.done) stop.abort();
        else if (!stop.signal.aborted) controller.enqueue(encoder.encode(next.value));
      },
      cancel: () => stop.abort('cancelled'),
    });
    return new Response(body, { headers: HEADERS });
  }

  #count(user: User, change: 1 | -1): void {
    const key = userTag(user);
    const open = (this.#byUser.get(key) ?? 0) + change;
    this.#total += change;
    if (open > 0) this.#byUser.set(key, open);
    else this.#byUser.delete(key);
  }
}
