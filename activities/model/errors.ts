import { ApplicationFailure } from '@temporalio/activity';
import type { Problem } from '../../contract/conversations.ts';
import { cut } from '../../contract/sizes.ts';

/** The fields of the SDK's errors. They are read by name, as the client may come from another copy of the SDK. */
interface ApiFailure extends Error {
  status?: number;
  type?: string | null;
  errorCode?: string | null;
  apiMessage?: string | null;
  headers?: Headers;
}

/** A request that would fail in the same way if it were sent again. */
export interface Rejection extends Problem {
  kind: 'too_long' | 'too_large' | 'thinking_unbound' | 'invalid' | 'fatal';
}

const MAX_RETRY_AFTER_MS = 60 * 60 * 1000;

/** An `error` event within a stream has a type and no status. */
const STATUS_OF_TYPE: Record<string, number> = {
  invalid_request_error: 400,
  authentication_error: 401,
  billing_error: 402,
  permission_error: 403,
  not_found_error: 404,
  request_too_large: 413,
  overloaded_error: 529,
};

const FIXES: Record<number, string> = {
  401: "Check the worker's ANTHROPIC_API_KEY.",
  402: "Check the account's billing.",
  403: 'Check what the API key may use.',
  404: "Check the agent's model.",
  429: 'Raise the limit, or wait until it resets.',
};

const statusOf = (error: ApiFailure): number | undefined => error.status ?? STATUS_OF_TYPE[error.type ?? ''];

export const isOverload = (error: unknown): boolean => [503, 529].includes(statusOf(error as ApiFailure) ?? 0);

function retryAfterMs(headers: Headers | undefined): number | undefined {
  const after = headers?.get('retry-after') ?? '';
  const candidates = [
    Number.parseFloat(headers?.get('retry-after-ms') ?? ''),
    Number(after || Number.NaN) * 1000,
    Date.parse(after) - Date.now(),
  ];
  const wait = candidates.find(Number.isFinite);
  return wait !== undefined && wait > 0 ? Math.ceil(wait) : undefined;
}

function isTransient(error: ApiFailure, status: number | undefined): boolean {
  if (error.errorCode?.includes('spend_limit') || error.constructor.name === 'CredentialsError') return false;
  const advice = error.headers?.get('x-should-retry');
  if (advice === 'true' || advice === 'false') return advice === 'true';
  return status === undefined || status >= 500 || [408, 409, 429].includes(status);
}

function kindOf(status: number | undefined, message: string): Rejection['kind'] {
  if (status === 413) return 'too_large';
  if (status !== 400 || /usage limits|spend limit|credit balance/i.test(message)) return 'fatal';
  if (/prompt is too long|exceed context limit/i.test(message)) return 'too_long';
  return /bound to a different conversation|invalid `signature`/i.test(message) ? 'thinking_unbound' : 'invalid';
}

/** Throws what Temporal should retry, after the wait that the API asked for. Returns what it should not. */
export function rejectionFrom(thrown: unknown): Rejection {
  const error: ApiFailure = thrown instanceof Error ? thrown : new Error(String(thrown));
  const status = statusOf(error);
  const reason = error.errorCode ?? error.type ?? (status ? `http_${status}` : 'connection_error');
  const message = cut(error.message, 2000);
  const wait = retryAfterMs(error.headers);
  if (isTransient(error, status) && (wait ?? 0) <= MAX_RETRY_AFTER_MS) {
    throw ApplicationFailure.create({ type: reason, message, nextRetryDelay: wait });
  }
  const detail = [message, FIXES[status ?? 0]].filter(Boolean).join(' ');
  return { kind: kindOf(status, error.apiMessage ?? message), reason, detail };
}
