import { countMedia } from '../../contract/amendments.ts';
import { type Block, blocksOf, type Content, isMedia, type Message } from '../../contract/content.ts';
import { jsonBytes } from '../../contract/sizes.ts';
import type { Transcript } from '../../contract/transcript.ts';
import type { AgentWithModel } from '../../definitions/catalog.ts';
import { isBedrock } from '../../definitions/models.ts';
import type { ModelContext } from './context-cache.ts';
import type { Response } from './stream.ts';
import { promptTokens } from './usage.ts';

// The API takes 32 MB, Bedrock 20 MB, and 100 images on its smaller models.
const COMPACT_ABOVE = { bytes: 24 * 1024 * 1024, bedrockBytes: 15 * 1024 * 1024, media: 90 };
const TOKENS_PER_MEDIA = 2_000;

function blockTokens(block: Block): number {
  if (block.type === 'tool_result') return contentTokens(block.content as Content) + 20;
  return isMedia(block) ? TOKENS_PER_MEDIA : JSON.stringify(block).length / 4;
}

const contentTokens = (content: Content): number => blocksOf(content).reduce((sum, one) => sum + blockTokens(one), 0);

/** A rough count. Where it is too low the API says "prompt is too long", which leads to compaction too. */
export const estimateTokens = (messages: Message[]): number =>
  messages.reduce((sum, message) => sum + contentTokens(message.content), 0);

/** The API's count at the last reply, and an estimate of what has been added since. */
function tokensIn({ lines, lastReply }: Transcript): number {
  if (!lastReply?.contextTokens) return estimateTokens(lines);
  return lastReply.contextTokens + estimateTokens(lines.filter((line) => line.seq > lastReply.seq));
}

export function isFull({ transcript, bytes }: ModelContext, { compactAt, model }: AgentWithModel): boolean {
  const { lines } = transcript;
  const media = lines.reduce((sum, line) => sum + countMedia(line.content), 0);
  const maxBytes = isBedrock(model) ? COMPACT_ABOVE.bedrockBytes : COMPACT_ABOVE.bytes;
  // `bytes` is known already, but it includes queued messages and whatever was summarized or left out behind them.
  const tooManyBytes = bytes > maxBytes && jsonBytes(lines) > maxBytes;
  return tokensIn(transcript) > compactAt || tooManyBytes || media > COMPACT_ABOVE.media;
}

/** How much of the context window the conversation fills once `content`, the reply as it is stored, is added. */
export function contextTokensAfter(transcript: Transcript, response: Response, content: Block[]): number {
  const { usage } = response.message;
  const last = usage.iterations?.findLast(({ type }) => type === 'message' || type === 'fallback_message');
  if (last) return promptTokens(last) + last.output_tokens;
  const reported = promptTokens(usage) + usage.output_tokens;
  const ranServerTools =
    content.some(({ type }) => type.endsWith('_tool_result')) ||
    Object.values(usage.server_tool_use ?? {}).some(Boolean);
  if (!ranServerTools) return reported;
  // The model read the whole context again after each server tool, and the API has added those readings up.
  const isFirstReading = response.openingTokens < promptTokens(usage);
  const setupTokens = transcript.lastReply?.contextTokens ? 0 : jsonBytes(transcript.setup) / 4;
  const prompt = isFirstReading ? response.openingTokens : setupTokens + tokensIn(transcript);
  return Math.min(reported, Math.ceil(prompt + Math.max(usage.output_tokens, contentTokens(content))));
}
