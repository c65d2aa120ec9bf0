import { countMedia } from '../../contract/amendments.ts';
import { type Block, blocksOf, type Content, isMedia, type Message } from '../../contract/content.ts';
import { jsonBytes } from '../../contract/sizes.ts';
import type { ModelContext } from './context-cache.ts';

// The API takes 32 MB, and 100 images on its smaller models.
const COMPACT_ABOVE = { bytes: 24 * 1024 * 1024, media: 90 };
const TOKENS_PER_MEDIA = 2_000;

function blockTokens(block: Block): number {
  if (block.type === 'tool_result') return contentTokens(block.content as Content) + 20;
  return isMedia(block) ? TOKENS_PER_MEDIA : JSON.stringify(block).length / 4;
}

const contentTokens = (content: Content): number => blocksOf(content).reduce((sum, one) => sum + blockTokens(one), 0);

/** A rough count. Where it is too low the API says "prompt is too long", which leads to compaction too. */
export const estimateTokens = (messages: Message[]): number =>
  messages.reduce((sum, message) => sum + contentTokens(message.content), 0);

export function isFull({ transcript: { lines, lastReply }, bytes }: ModelContext, compactAt: number): boolean {
  const counted = lastReply?.contextTokens ? lastReply : { seq: Number.NEGATIVE_INFINITY, contextTokens: 0 };
  const tokens = counted.contextTokens + estimateTokens(lines.filter((line) => line.seq > counted.seq));
  const media = lines.reduce((sum, line) => sum + countMedia(line.content), 0);
  // `bytes` is known already, but it includes queued messages and whatever was summarized or left out behind them.
  const tooManyBytes = bytes > COMPACT_ABOVE.bytes && jsonBytes(lines) > COMPACT_ABOVE.bytes;
  return tokens > compactAt || tooManyBytes || media > COMPACT_ABOVE.media;
}
