import { createHash } from 'node:crypto';
import { configure } from 'safe-stable-stringify';
import { SIZES } from '../contract/sizes.ts';

// One level past the limit, so that `isTooDeep` can tell from the JSON that something was cut.
const inOrder = configure({ deterministic: false, maximumDepth: SIZES.jsonDepth + 1 });
const sorted = configure({ deterministic: true });

function replacer(_key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return String(value);
  if (value instanceof Map) return Object.fromEntries(value);
  return value instanceof Set ? [...value] : value;
}

/** JSON for any value, with BigInts, maps, sets and cycles. What is nested too deep is cut off. */
export const toJson = (value: unknown): string | undefined => inOrder(value, replacer);

/** A hash that does not depend on the order of keys. */
export const digest = (...values: unknown[]): string =>
  createHash('sha256')
    .update(sorted(values, replacer) ?? '')
    .digest('hex')
    .slice(0, 32);

/** Shaped as a version 4 UUID, which is what many backends insist on. */
export const asUuid = (hex: string): string => hex.replace(/(.{8})(.{4}).(.{3}).(.{3})(.{12})/, '$1-$2-4$3-8$4-$5');
