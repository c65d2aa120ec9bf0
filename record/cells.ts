import { createHash } from 'node:crypto';
import { cut } from '../contract/sizes.ts';

/** Postgres refuses an index entry of over 2,700 bytes, and an index has up to three of these. */
const LONGEST = 250;

/** Postgres stores no NUL, and UTF-8 has no lone surrogate. U+FFFD marks their escapes, so it needs one itself. */
const UNSTORABLE = /[\0\ufffd\p{Surrogate}]/gu;

export const storable = (text: string): string =>
  text.replace(UNSTORABLE, (unit) => `\ufffd${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** Text for a column that is compared. Different texts stay different, so that one user cannot be taken for another. */
export function cell(text: string): string {
  const safe = storable(text);
  if (safe.length <= LONGEST) return safe;
  return `${cut(safe, LONGEST - 50)}\ufffd#${createHash('sha256').update(safe).digest('base64url')}`;
}

export const fromCell = (stored: string): string =>
  stored.replace(/\ufffd([\da-f]{4})/g, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));

/** No tenant's id is empty. */
export const tenantCell = (tenant: string | null | undefined): string => cell(tenant ?? '');

/** Text as it is searched. The two databases disagree on case beyond ASCII, so neither is asked. */
export const folded = (text: string): string => storable(text.normalize('NFKC').toLowerCase());

/** The key of something in a log. */
export const keyOf = (log: string, ...parts: (string | number)[]): string => cell([log, ...parts].join('/'));

/** Keeps a statement under both databases' limits on parameters. */
export function* chunks<T>(items: readonly T[], size = 500): Generator<T[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}
