export type ErrorCode =
  | 'invalid_definition'
  | 'invalid_argument'
  | 'invalid_settings'
  | 'too_large'
  | 'no_server'
  | 'no_namespace'
  | 'no_worker'
  | 'no_search_attributes'
  | 'no_api_key'
  | 'missing_key'
  | 'not_found'
  | 'id_taken'
  | 'closed'
  | 'busy'
  | 'queue_full';

const BRAND = Symbol.for('steadyhand.error');

/** Every error that Steadyhand throws at its callers. The message names the cause and the fix. */
export class SteadyhandError extends Error {
  override readonly name = 'SteadyhandError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
    Object.defineProperty(this, BRAND, { value: true });
  }

  /** Keeps `instanceof` working when two copies of the package are loaded. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return typeof value === 'object' && value !== null && BRAND in value;
  }
}
