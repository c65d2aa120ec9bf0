import { isRecord } from '../contract/content.ts';
import { MASK, valuesAt } from '../contract/paths.ts';

/** Shorter credentials cannot be told from ordinary words in a result. */
const SHORTEST_CREDENTIAL = 8;

const CREDENTIAL_PATTERNS = [
  /\b(bearer|basic)(\s+)[\w.~+/=-]+/gi,
  /\b(api[-_]?key|authorization|cookie|password|secret|(?:access[-_]|refresh[-_])?token)(\\?["']?\s*[:=]\s*\\?["']?)[^\s"'&,\\]+/gi,
  /\b(sk-ant-)()[\w-]+/g,
  /(:\/\/)()[^\s/@]+(?=@)/g,
];

export function stringsIn(value: unknown, seen = new Set<unknown>()): string[] {
  if (typeof value === 'string' || typeof value === 'number') return [String(value)];
  if (!(Array.isArray(value) || isRecord(value)) || ArrayBuffer.isView(value) || seen.has(value)) return [];
  seen.add(value);
  return Object.values(value).flatMap((inner) => stringsIn(inner, seen));
}

function without(secrets: Iterable<string>, text: string): string {
  return [...secrets]
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret.toWellFormed())])
    .sort((a, b) => b.length - a.length)
    .reduce((scrubbed, secret) => (secret ? scrubbed.replaceAll(secret, MASK) : scrubbed), text);
}

/** Remembers the credentials that one attempt was given, and keeps them out of whatever leaves it. */
export class Scrubber {
  readonly #credentials = new Set<string>();
  readonly #secretArguments: string[];

  constructor(secretArguments: string[] = []) {
    this.#secretArguments = secretArguments;
  }

  static for(tool: { secret: string[] }, input: unknown): Scrubber {
    return new Scrubber(stringsIn(tool.secret.map((path) => valuesAt(input, path))));
  }

  remember(values: string[]): void {
    for (const value of values.flatMap((whole) => [whole, whole.replace(/^(bearer|basic)\s+/i, '')])) {
      if (value.length >= SHORTEST_CREDENTIAL) this.#credentials.add(value);
    }
  }

  /** For text that the model and Temporal will see. */
  text(text: string): string {
    return without(this.#credentials, text);
  }

  /** For text that goes to notices and the audit record, where secret arguments are masked as well. */
  forPeople(text: string): string {
    return without(this.#secretArguments, this.text(text));
  }

  /** For the log: the error's stack and causes, and none of its other fields, where HTTP clients keep headers. */
  error(error: unknown): string {
    const lines: string[] = [];
    for (let cause = error; cause !== undefined && lines.length < 5; cause = (cause as Error | null)?.cause) {
      lines.push(
        cause instanceof Error ? (cause.stack ?? cause.message) : isRecord(cause) ? '[object]' : String(cause),
      );
    }
    const known = this.forPeople(lines.join('\nCaused by: '));
    return CREDENTIAL_PATTERNS.reduce((text, pattern) => text.replace(pattern, `$1$2${MASK}`), known);
  }
}
