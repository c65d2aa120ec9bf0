import { EventSourceParserStream } from 'eventsource-parser/stream';
import { useEffect, useReducer, useState } from 'preact/hooks';
import { ApiError, hasStatus, request, route } from '../api.ts';
import { advance, EMPTY_TIMELINE } from './timeline.ts';

const MAX_PAUSE_MS = 8000;

/**
 * Replays a conversation from its start and follows it, resuming from the last cursor whenever the connection drops.
 * It uses fetch, as EventSource can neither send a header nor tell a 404 from a lost connection.
 */
export function useTimeline(id: string | undefined) {
  const [timeline, apply] = useReducer(advance, EMPTY_TIMELINE);
  const [connected, setConnected] = useState(false);
  const [error, setError] = useState<unknown>(undefined);

  useEffect(() => {
    if (id === undefined) return;
    const stop = new AbortController();
    let cursor = '0';
    let pause = 250;

    /** True once nothing is left. The end of a turn under way still follows the `closed` event. */
    async function read(conversationId: string): Promise<boolean> {
      const { body, status } = await request(route`v1/conversations/${conversationId}/events`, {
        signal: stop.signal,
        headers: { accept: 'text/event-stream', 'last-event-id': cursor },
      });
      if (status === 204 || !body) return true;
      setConnected(true);
      setError(undefined);
      const reader = body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
      for (;;) {
        const { value } = await reader.read();
        if (!value) return false;
        const event = JSON.parse(value.data);
        pause = 250;
        cursor = value.id ?? cursor;
        apply(event);
      }
    }

    void (async () => {
      while (!stop.signal.aborted) {
        try {
          if (await read(id)) return;
        } catch (failure) {
          const known = failure instanceof ApiError ? failure : new ApiError(0, 'The connection was lost.');
          setError(known);
          if (hasStatus(known, 400, 404)) return;
          pause = Math.max(pause, known.retryAfterMs);
        }
        await new Promise((resolve) => setTimeout(resolve, pause));
        pause = Math.min(pause * 2, MAX_PAUSE_MS);
      }
    })();
    return () => stop.abort();
  }, [id]);

  return { timeline, connected, error };
}
