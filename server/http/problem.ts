import { STATUS_CODES } from 'node:http';
import { isTemporary } from '../../client/transport/retry.ts';
import { SteadyhandError } from '../../contract/errors.ts';
import { hasCode } from '../../temporal/failures.ts';

interface Extras {
  headers?: Record<string, string>;
  fields?: Record<string, unknown>;
  cause?: unknown;
  /** What operators are told in place of the detail. */
  reason?: string;
}

/** A failure as a caller is told of it: RFC 9457, with a stable `code`. */
export class Problem extends Error {
  readonly status: number;
  readonly code: string;
  readonly #extras: Extras;

  constructor(status: number, code: string, detail: string, extras: Extras = {}) {
    super(detail, { cause: extras.cause });
    this.status = status;
    this.code = code;
    this.#extras = extras;
  }

  get reason(): string {
    return this.#extras.reason ?? this.message;
  }

  toResponse(): Response {
    const { status, code, message: detail } = this;
    const body = { ...this.#extras.fields, type: 'about:blank', title: STATUS_CODES[status], status, code, detail };
    const headers = { ...this.#extras.headers, 'content-type': 'application/problem+json' };
    return new Response(JSON.stringify(body), { status, headers });
  }
}

/** What belongs to someone else gets the same answer as what does not exist. */
export const notFound = (what: string, reason?: string): Problem =>
  new Problem(404, 'not_found', `There is no such ${what}.`, { reason });

export const invalid = (detail: string): Problem => new Problem(400, 'invalid_argument', detail);

export const unavailable = (cause: unknown): Problem =>
  new Problem(503, 'unavailable', 'The service is unavailable for now. Try again shortly.', {
    headers: { 'retry-after': '2' },
    fields: { noWorker: hasCode(cause, 'no_worker') || undefined },
    cause,
  });

const CALLERS_FAULT: Partial<Record<SteadyhandError['code'], number>> = {
  invalid_argument: 400,
  not_allowed: 403,
  not_handed_off: 409,
  closed: 409,
  busy: 409,
  id_taken: 409,
  too_large: 413,
  queue_full: 429,
};

/** Other errors' messages name addresses, queues and keys, so they stay on the server. */
export function toProblem(error: unknown): Problem {
  if (error instanceof Problem) return error;
  if (isTemporary(error)) return unavailable(error);
  if (error instanceof SteadyhandError) {
    if (error.code === 'not_found') return notFound('conversation');
    const status = CALLERS_FAULT[error.code];
    if (status) return new Problem(status, error.code, error.message);
  }
  return new Problem(500, 'internal', "Something went wrong. The server's log says what.", { cause: error });
}
