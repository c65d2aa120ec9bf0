import { createHash } from 'node:crypto';
import { configure } from 'safe-stable-stringify';

const inOrder = configure({ deterministic: false });
const sorted = configure({ deterministic: true });

function replacer(_key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return String(value);
  if (value instanceof Map) return Object.fromEntries(value);
  return value instanceof Set ? [...value] : value;
}

/** JSON for any value, with BigInts, maps, sets and cycles. */
export const toJson = (value: unknown): string | undefined => inOrder(value, replacer);

/** A hash that does not depend on the order of keys. */
export const digest = (...values: unknown[]): string =>
  createHash('sha256')
    .update(sorted(values, replacer) ?? '')
    .digest('hex')
    .slice(0, 32);
