import { createHash } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';
import { blocksOf, type Fields } from '../../contract/api/wire.ts';

/** A short hash that ignores the order of keys. */
export function fingerprint(value: unknown): string {
  return createHash('sha256')
    .update(stringify(value) ?? '')
    .digest('base64url')
    .slice(0, 16);
}

/** A block or tool without what the API does not compare: cache marks, null fields and the form of its content. */
export function comparableFields(block: Fields): Fields {
  const compared = Object.fromEntries(
    Object.entries(block).filter(([name, value]) => name !== 'cache_control' && value !== null),
  );
  if (block.type === 'tool_result') compared.content = blocksOf(block.content).map(comparableFields);
  return compared;
}
