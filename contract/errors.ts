/**
 * - `invalid_argument`, `too_large`: bad input, and nothing was sent.
 * - `invalid_definition`, `invalid_settings`, `no_api_key`, `missing_key`: the config or the environment.
 * - `no_server`, `no_namespace`, `no_worker`, `no_search_attributes`: something is not running or not set up.
 * - `no_record`: there is no record, or its database failed.
 * - `overloaded`: Temporal or the workers are over a limit, or did not answer in time. Try again.
 * - `stuck`: the workflow task keeps failing, and the message says why.
 * - `temporal_error`: any other failed request. `cause` has Temporal's error.
 * - `not_found`, `id_taken`: there is no such thing, or the id is another user's, agent's or deployment's.
 * - `closed`, `busy`, `queue_full`: the conversation takes no message now. A closed client throws `closed` too.
 * - `not_allowed`, `not_handed_off`: the person is not of the staff, or the agent has the conversation.
 */
export type ErrorCode =
  | 'invalid_definition'
  | 'invalid_argument'
  | 'invalid_settings'
  | 'too_large'
  | 'no_server'
  | 'no_namespace'
  | 'no_worker'
  | 'overloaded'
  | 'stuck'
  | 'temporal_error'
  | 'no_search_attributes'
  | 'no_api_key'
  | 'no_record'
  | 'missing_key'
  | 'not_found'
  | 'id_taken'
  | 'closed'
  | 'not_allowed'
  | 'not_handed_off'
  | 'busy'
  | 'queue_full';

const BRAND = Symbol.for('steadyhand.error');

/** Every error that Steadyhand throws at its callers. The message names the cause and the fix. */
export class SteadyhandError extends Error {
  override readonly name = 'SteadyhandError';
  readonly code: ErrorCode;
  /** Set by `send` if the message may have arrived all the same. Sending it again with this id is safe. */
  declare readonly messageId?: string;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown; messageId?: string }) {
    super(message, options);
    this.code = code;
    if (options?.messageId !== undefined) this.messageId = options.messageId;
    Object.defineProperty(this, BRAND, { value: true });
  }

  /** Keeps `instanceof` working when two copies of the package are loaded. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return typeof value === 'object' && value !== null && BRAND in value;
  }
}
