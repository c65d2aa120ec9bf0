import type { ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Fields } from '../../contract/api/wire.ts';
import type { RawResponse, StatusOptions } from '../script.ts';
import { newId } from './reply-message.ts';

const ERRORS: Record<number, [type: string, message: string]> = {
  400: ['invalid_request_error', 'Invalid request'],
  401: ['authentication_error', 'Invalid authentication credentials'],
  402: ['billing_error', 'Your credit balance is too low to access the Anthropic API.'],
  403: ['permission_error', 'Your API key does not have permission to use the specified resource.'],
  404: ['not_found_error', 'Not found'],
  408: ['timeout_error', 'Request timed out'],
  409: ['conflict_error', 'Conflict'],
  413: ['request_too_large', 'Request exceeds the maximum size'],
  429: ['rate_limit_error', 'This request would exceed your rate limit.'],
  504: ['timeout_error', 'Request timed out'],
  529: ['overloaded_error', 'Overloaded'],
};
const OTHER_ERROR = ['api_error', 'Internal server error'];

/** Writes one response in the API's formats. */
export class Responder {
  readonly #response: ServerResponse;
  readonly #requestId = newId('req');
  readonly #closed = new AbortController();
  #dropped = false;

  constructor(response: ServerResponse, onHangUp: () => void) {
    this.#response = response;
    response.setHeader('request-id', this.#requestId);
    response.once('close', () => {
      if (response.writableEnded) return;
      this.#closed.abort();
      if (!this.#dropped) onHangUp();
    });
  }

  raw({ status = 200, contentType, body }: RawResponse, headers: Record<string, string> = {}): void {
    if (!this.#response.headersSent) this.#response.writeHead(status, { 'content-type': contentType, ...headers });
    this.#response.end(body);
  }

  json(body: Fields, status = 200, headers: Record<string, string> = {}): void {
    this.raw({ status, contentType: 'application/json', body: JSON.stringify(body) }, headers);
  }

  error(status: number, { message, errorCode, retryAfter, headers }: StatusOptions = {}): void {
    const [type, usual] = ERRORS[status] ?? OTHER_ERROR;
    const error = { type, message: message ?? usual, ...(errorCode && { details: { error_code: errorCode } }) };
    this.json({ type: 'error', error, request_id: this.#requestId }, status, {
      ...(retryAfter !== undefined && { 'retry-after': String(retryAfter) }),
      ...headers,
    });
  }

  errorEvent(type: string): Fields {
    const [, message] = Object.values(ERRORS).find(([known]) => known === type) ?? OTHER_ERROR;
    return { type: 'error', error: { type, message }, request_id: this.#requestId };
  }

  /** Leaves the stream open. */
  async stream(events: Iterable<Fields>, chunkDelayMs = 0): Promise<void> {
    const { signal } = this.#closed;
    this.#response.writeHead(200, { 'content-type': 'text/event-stream; charset=utf-8' });
    let frames = '';
    for (const event of events) {
      if (chunkDelayMs > 0 && event.type === 'content_block_delta') {
        this.#response.write(frames);
        frames = '';
        await sleep(chunkDelayMs, undefined, { signal }).catch(() => {});
        if (signal.aborted) return;
      }
      frames += `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
    }
    this.#response.write(frames);
  }

  end(): void {
    this.#response.end();
  }

  /** What was written still arrives, but the body never gets its end. */
  drop(): void {
    this.#dropped = true;
    setImmediate(() => this.#response.socket?.destroySoon());
  }
}
