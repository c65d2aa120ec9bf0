import { type Block, isRecord, isThinking } from '../../contract/content.ts';
import { say } from '../../contract/sentences.ts';
import { isTooDeep, SIZES } from '../../contract/sizes.ts';

function pruned(value: unknown, levels: number): unknown {
  if (!Array.isArray(value) && !isRecord(value)) return value;
  if (levels === 0) return say.nestedTooDeep;
  if (Array.isArray(value)) return value.map((item) => pruned(item, levels - 1));
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, pruned(field, levels - 1)]));
}

/** The block itself is one level more than its fields. */
const BLOCK_DEPTH = SIZES.jsonDepth + 1;

function withinLimit(block: Block): Block {
  const emptied = isTooDeep(block.input) ? { ...block, input: {} } : block;
  return pruned(emptied, BLOCK_DEPTH) as Block;
}

/** A reply as it can be stored and sent back. Thinking that follows a changed block is bound to it, and goes too. */
export function withoutDeepNesting(content: Block[]): Block[] {
  const first = content.findIndex((block) => isTooDeep(block, BLOCK_DEPTH));
  if (first < 0) return content;
  const rest = content.slice(first).filter((block) => !isThinking(block));
  return [...content.slice(0, first), ...rest.map(withinLimit)];
}
