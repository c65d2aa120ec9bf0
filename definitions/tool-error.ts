export interface ToolErrorOptions {
  /** `not_applied`, the default, promises that nothing changed. `unknown` says that something may have. */
  outcome?: 'not_applied' | 'unknown';
  /** Try again, within the tool's retry policy. An unknown outcome follows the tool's effect instead. */
  retry?: boolean;
  /** Logged, and not shown to the model. */
  cause?: unknown;
}

const BRAND = Symbol.for('steadyhand.tool-error');

/** The only error whose text the model reads. Say what went wrong and what to do next. */
export class ToolError extends Error {
  override readonly name: string = 'ToolError';
  readonly outcome: 'not_applied' | 'unknown';
  readonly retry: boolean;

  constructor(message: string, { outcome = 'not_applied', retry = false, cause }: ToolErrorOptions = {}) {
    super(message, cause === undefined ? undefined : { cause });
    // Anything but the exact promise counts as doubt: a typo must not make a write look safe to repeat.
    this.outcome = outcome === 'not_applied' ? outcome : 'unknown';
    this.retry = retry;
    Object.defineProperty(this, BRAND, { value: true });
  }

  /** Keeps `instanceof` working when two copies of the package are loaded. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    const branded = typeof value === 'object' && value !== null && BRAND in value;
    // biome-ignore lint/complexity/noThisInStatic: a subclass must match only its own instances
    return this === ToolError ? branded : Function.prototype[Symbol.hasInstance].call(this, value);
  }
}
