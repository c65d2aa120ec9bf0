import { type Block, isRecord } from '../../contract/content.ts';
import { MASK } from '../../contract/paths.ts';
import type { RecordedStep } from './format.ts';

/** Shorter values are masked as arguments only: elsewhere they cannot be told from ordinary text. */
const SHORTEST_IN_TEXT = 3;

/** Fields that give a block its meaning, and hold nobody's words. */
const STRUCTURAL = new Set(['type', 'id', 'name', 'tool_use_id', 'media_type']);

export const isMask = (value: unknown): boolean => typeof value === 'string' && /\[secret( \d+)?\]/.test(value);

export const holdsMask = (value: unknown): boolean => isMask(JSON.stringify(value));

/** Rebuilds a value with `change` applied to each of its leaves. */
function mapLeaves(value: unknown, change: (leaf: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => mapLeaves(item, change));
  if (!isRecord(value)) return change(value);
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, mapLeaves(inner, change)]));
}

/** Gives each secret value a mask of its own, so that calls which differed still do, and `sources` still match. */
class Masks {
  readonly #masks = new Map<string, string>();
  #pattern: RegExp | undefined;

  /** Masks `given` wherever the log's copy of the same arguments is masked. */
  inArguments(given: unknown, logged: unknown): unknown {
    if (logged === MASK) return mapLeaves(given, (leaf) => (leaf === null ? leaf : this.#maskOf(String(leaf), leaf)));
    if (Array.isArray(given) && Array.isArray(logged)) return given.map((item, n) => this.inArguments(item, logged[n]));
    if (!isRecord(given) || !isRecord(logged)) return given;
    return Object.fromEntries(Object.entries(given).map(([key, inner]) => [key, this.inArguments(inner, logged[key])]));
  }

  #maskOf(text: string, leaf: unknown): string {
    // Looking for "true" in text would mask what has nothing to do with it.
    const key = typeof leaf === 'boolean' ? text.charAt(0) : text;
    const mask = this.#masks.get(key) ?? (this.#masks.size === 0 ? MASK : `[secret ${this.#masks.size + 1}]`);
    this.#masks.set(key, mask);
    // Text that holds JSON spells quotes and line ends differently.
    const inJson = JSON.stringify(key).slice(1, -1);
    if (!this.#masks.has(inJson)) this.#masks.set(inJson, mask);
    return mask;
  }

  /** Masks the secrets' other appearances in strings, such as a PIN in the user's message. */
  inStrings(value: unknown): unknown {
    const secrets = () => [...this.#masks.keys()].filter(({ length }) => length >= SHORTEST_IN_TEXT);
    this.#pattern ??= anyOf(secrets());
    const pattern = this.#pattern;
    return mapLeaves(value, (leaf) =>
      typeof leaf === 'string' ? leaf.replace(pattern, (found) => this.#masks.get(found) ?? found) : leaf,
    );
  }

  inContent(content: unknown): unknown {
    if (Array.isArray(content)) return content.map((block) => this.inContent(block));
    if (!isRecord(content)) return this.inStrings(content);
    if (content.type === 'base64') return content;
    const masked = (key: string, inner: unknown) =>
      STRUCTURAL.has(key) ? inner : key === 'input' ? this.inStrings(inner) : this.inContent(inner);
    return Object.fromEntries(Object.entries(content).map(([key, inner]) => [key, masked(key, inner)]));
  }
}

/** Matches the longest of the texts, but not as a piece of a longer number or word. A mask matches as itself. */
function anyOf(texts: string[]): RegExp {
  const patterns = texts
    .sort((a, b) => b.length - a.length)
    .map((text) => {
      const [before, after] = [text.at(0), text.at(-1)].map((end = '') =>
        /\d/.test(end) ? '\\d' : /[a-z]/i.test(end) && text.length < 8 ? '[A-Za-z]' : '[]',
      );
      return `(?<!(?<!\\\\)${before})${text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}(?!${after})`;
    });
  return new RegExp(['\\[secret(?: \\d+)?\\]', ...patterns].join('|'), 'g');
}

/**
 * The steps without their secret arguments. The log says which those are: `logged` has each call's arguments as the
 * log masked them. A call that is not there was cut off before anything judged it, so all of its values are hidden.
 */
export function maskSecrets(steps: RecordedStep[], logged: ReadonlyMap<string, unknown>): RecordedStep[] {
  const masks = new Masks();
  const maskCall = (step: RecordedStep, block: Block) => {
    if (block.type !== 'tool_use') return block;
    const key = loggedKey(step.turnId, String(block.id));
    const input = logged.has(key)
      ? masks.inArguments(block.input, logged.get(key))
      : mapLeaves(block.input, () => MASK);
    return { ...block, input };
  };
  return steps
    .map((step) =>
      step.type === 'reply' && Array.isArray(step.content)
        ? { ...step, content: step.content.map((block) => maskCall(step, block)) }
        : step,
    )
    .map((step) => ({
      ...step,
      ...('content' in step && { content: masks.inContent(step.content) }),
      ...('input' in step && { input: masks.inStrings(step.input) }),
      ...('terms' in step && { terms: masks.inStrings(step.terms) }),
      ...('text' in step && { text: masks.inStrings(step.text) }),
      ...('context' in step && { context: masks.inStrings(step.context) }),
      ...('note' in step && { note: masks.inStrings(step.note) }),
      ...('reason' in step && { reason: masks.inStrings(step.reason) }),
      ...('output' in step && { output: masks.inStrings(step.output) }),
    })) as RecordedStep[];
}

export const loggedKey = (turnId: string, callId: string): string => JSON.stringify([turnId, callId]);
