import { ApplicationFailure } from '@temporalio/activity';
import { isRecord } from '../../contract/content.ts';
import type { Problem } from '../../contract/conversations.ts';
import { cut } from '../../contract/sizes.ts';

/** The fields of the SDK's errors. They are read by name, as the client may come from another copy of the SDK. */
interface ApiFailure extends Error {
  status?: number;
  type?: string | null;
  errorCode?: string | null;
  apiMessage?: string | null;
  headers?: Headers;
  details?: { max_side_length_pixels?: number } | null;
  /** The response's body. */
  error?: unknown;
}

/** A request that would fail in the same way if it were sent again. */
export interface Rejection extends Problem {
  kind:
    | 'too_long'
    | 'too_large'
    | 'too_many_images'
    | 'thinking_unbound'
    | 'container_gone'
    | 'invalid'
    /** A 403 or 404, which is about the model or the key unless the request names a file. */
    | 'no_access'
    | 'fatal';
}

const MAX_RETRY_AFTER_MS = 60 * 60 * 1000;

/** An `error` event within a stream has a type and no status. Bedrock's types are named after its exceptions. */
const STATUS_OF_TYPE: Record<string, number> = {
  invalid_request_error: 400,
  authentication_error: 401,
  billing_error: 402,
  permission_error: 403,
  not_found_error: 404,
  request_too_large: 413,
  overloaded_error: 529,
  validationexception: 400,
  unrecognizedclientexception: 401,
  accessdeniedexception: 403,
  resourcenotfoundexception: 404,
  serviceunavailableexception: 503,
};

const FIXES: Record<number, string> = {
  401: "Check the worker's ANTHROPIC_API_KEY, or the key of its `anthropic` client.",
  402: "Check the account's billing.",
  403: 'Check what the API key may use.',
  404: "Check the agent's model.",
  429: 'Raise the limit, or wait until it resets.',
};

/** Google's errors give their status in the body, which may be a list. */
function googleStatus({ error: body }: ApiFailure): number | undefined {
  const [first] = [body].flat();
  const code = isRecord(first) && isRecord(first.error) && first.error.code;
  return typeof code === 'number' && code >= 400 ? code : undefined;
}

const statusOf = (error: ApiFailure): number | undefined =>
  error.status ?? STATUS_OF_TYPE[String(error.type).toLowerCase()] ?? googleStatus(error);

/** Bedrock answers 403 to a token that has expired. */
export function isStaleToken(thrown: unknown): boolean {
  const error = thrown as ApiFailure;
  return statusOf(error) === 401 || (statusOf(error) === 403 && /token.*expired/i.test(error.message));
}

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
  // 424 is Bedrock's word for a failure of the model.
  return status === undefined || status >= 500 || [408, 409, 424, 429].includes(status);
}

/** What a 400 is about, in the words of Anthropic's API, Bedrock and Vertex. */
const KIND_OF_MESSAGE: [RegExp, Rejection['kind']][] = [
  [/usage limits|spend limit|credit balance/i, 'fatal'],
  [
    /(?:prompt|input) is too long|exceed context limit|too many total text bytes|input token count.*exceeds/i,
    'too_long',
  ],
  [/'body' failed to satisfy.*length less than|(?:payload|request|body) size exceeds/i, 'too_large'],
  [/many-image request|too many images|too much media/i, 'too_many_images'],
  [/bound to a different conversation|invalid `signature`/i, 'thinking_unbound'],
];
const CONTAINER_GONE =
  /container.*(?:expired|not.found|does not exist|no longer)|(?:expired|invalid|unknown) container/i;
/** A lower limit than this applies only to a request with many images. */
const MAX_IMAGE_SIDE = 8000;

function kindOf({ message: whole, apiMessage, errorCode, details }: ApiFailure, status = 0): Rejection['kind'] {
  const message = cut(`${errorCode ?? ''} ${apiMessage ?? whole}`, 2000);
  if (status === 413) return 'too_large';
  if ([400, 404, 410].includes(status) && CONTAINER_GONE.test(message)) return 'container_gone';
  if ([403, 404, 410].includes(status)) return 'no_access';
  if (status !== 400) return 'fatal';
  if ((details?.max_side_length_pixels ?? MAX_IMAGE_SIDE) < MAX_IMAGE_SIDE) return 'too_many_images';
  return KIND_OF_MESSAGE.find(([pattern]) => pattern.test(message))?.[1] ?? 'invalid';
}

/** Throws what Temporal should retry, after the wait that the API asked for. Returns what it should not. */
export function rejectionFrom(thrown: unknown, scrub = (message: string) => message): Rejection {
  const error: ApiFailure = thrown instanceof Error ? thrown : new Error(String(thrown));
  const status = statusOf(error);
  const reason = error.errorCode ?? error.type ?? (status ? `http_${status}` : 'connection_error');
  const message = cut(scrub(error.message), 2000);
  const wait = retryAfterMs(error.headers);
  if (isTransient(error, status) && (wait ?? 0) <= MAX_RETRY_AFTER_MS) {
    throw ApplicationFailure.create({ type: reason, message, nextRetryDelay: wait });
  }
  const kind = kindOf(error, status);
  const detail = [message, kind !== 'container_gone' && FIXES[status ?? 0]].filter(Boolean).join(' ');
  return { kind, reason, detail };
}
