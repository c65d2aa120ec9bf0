import { createParser } from 'eventsource-parser';
import { useEffect, useReducer, useState } from 'preact/hooks';
import { ApiError, hasStatus, request, route } from '../../api.ts';
import type { ChatEvent } from './items.ts';
import { pause } from './pause.ts';
import { advance, EMPTY_TIMELINE } from './timeline.ts';

const PAUSE_MS = { least: 250, most: 8_000, onceEnded: 60_000 };
/** The server sends a keep-alive every 15 seconds. After two that did not come, something between holds them back. */
const SILENCE_MS = 35_000;

interface Connection {
  id: string;
  cursor: number;
  stop: AbortSignal;
  onOpen(): void;
  onEvent(event: ChatEvent): void;
}

/**
 * Reads until the stream ends, breaks or falls silent. Gives true if the conversation has ended and nothing is left.
 * It uses fetch, as EventSource can neither send a header, nor see a keep-alive, nor tell a 404 from a lost connection.
 */
async function read({ id, cursor, stop, onOpen, onEvent }: Connection): Promise<boolean> {
  const connection = new AbortController();
  const hangUp = () => connection.abort();
  let silence = setTimeout(hangUp, SILENCE_MS);
  stop.addEventListener('abort', hangUp);
  try {
    const { body, status } = await request(route`v1/conversations/${id}/events`, {
      signal: connection.signal,
      headers: { accept: 'text/event-stream', 'last-event-id': String(cursor) },
    });
    onOpen();
    if (status === 204 || !body) return true;
    const parser = createParser({ onEvent: ({ data }) => onEvent(JSON.parse(data)) });
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      clearTimeout(silence);
      silence = setTimeout(hangUp, SILENCE_MS);
      parser.feed(chunk.value);
    }
    return false;
  } finally {
    clearTimeout(silence);
    stop.removeEventListener('abort', hangUp);
    hangUp();
  }
}

/** Replays a conversation from its start and follows it, resuming from the last cursor whenever the connection fails. */
export function useTimeline(id: string | undefined) {
  const [timeline, apply] = useReducer(advance, EMPTY_TIMELINE);
  const [error, setError] = useState<unknown>(undefined);

  useEffect(() => {
    if (id === undefined) return;
    const leave = new AbortController();
    const { signal: stop } = leave;
    let [cursor, pauseMs] = [0, PAUSE_MS.least];
    const inDoubt = new Set<string>();

    function onEvent(event: ChatEvent) {
      if ('cursor' in event && event.cursor !== undefined) [cursor, pauseMs] = [event.cursor, PAUSE_MS.least];
      if (event.type === 'write_unknown') inDoubt.add(event.write.id);
      if (event.type === 'write_settled') inDoubt.delete(event.writeId);
      apply(event);
    }

    void (async () => {
      while (!stop.aborted) {
        const since = Date.now();
        let waitMs = 0;
        try {
          const hasEnded = await read({ id, cursor, stop, onEvent, onOpen: () => setError(undefined) });
          // An operator can still settle a write of a conversation that was terminated.
          if (hasEnded && inDoubt.size === 0) return;
          if (hasEnded) waitMs = PAUSE_MS.onceEnded;
        } catch (failure) {
          setError(failure);
          if (hasStatus(failure, 400, 404)) return;
          if (failure instanceof ApiError) waitMs = failure.retryAfterMs;
        }
        if (Date.now() - since > PAUSE_MS.most) pauseMs = PAUSE_MS.least;
        await pause(Math.max(waitMs, pauseMs));
        pauseMs = Math.min(pauseMs * 2, PAUSE_MS.most);
      }
    })();
    return () => leave.abort();
  }, [id]);

  return { timeline, error };
}
