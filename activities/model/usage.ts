import type Anthropic from '@anthropic-ai/sdk';
import { addUsage, NO_USAGE, totalTokens, type Usage } from '../../contract/usage.ts';
import type { Agent } from '../../definitions/agent.ts';
import { priceOf } from '../../definitions/models.ts';

interface Counts {
  type?: string;
  model?: string | null;
  input_tokens?: number | null;
  output_tokens?: number | null;
  cache_read_input_tokens?: number | null;
  cache_creation_input_tokens?: number | null;
  cache_creation?: { ephemeral_1h_input_tokens: number } | null;
}

function priced(counts: Counts, model: string, agent: Agent): Usage {
  const inputTokens = counts.input_tokens ?? 0;
  const outputTokens = counts.output_tokens ?? 0;
  const cacheReadTokens = counts.cache_read_input_tokens ?? 0;
  const cacheWriteTokens = counts.cache_creation_input_tokens ?? 0;
  const tokens = { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens };
  // A gateway may answer under another name than it was asked by, and a dollar cap must not stop counting then.
  const price = priceOf(counts.model ?? model, agent.prices) ?? priceOf(agent.model, agent.prices);
  if (!price) return { ...tokens, dollars: null };
  const { input, output, cacheRead = input / 10, longPrompt } = price;
  const oneHourWrites =
    counts.cache_creation?.ephemeral_1h_input_tokens ?? (agent.cache === '1h' ? cacheWriteTokens : 0);
  const cacheWrites = (cacheWriteTokens - oneHourWrites) * 1.25 + oneHourWrites * 2;
  const perMillion = (inputTokens + cacheWrites) * input + cacheReadTokens * cacheRead + outputTokens * output;
  const isLong = longPrompt && inputTokens + cacheReadTokens + cacheWriteTokens > longPrompt.above;
  return { ...tokens, dollars: (perMillion * (isLong ? longPrompt.times : 1)) / 1e6 };
}

/** The top-level counts leave out compaction and advisors, so iterations are summed wherever they are given. */
export function usageOf({ usage, model }: Anthropic.Beta.BetaMessage, agent: Agent): Usage {
  const iterations: Counts[] = usage.iterations?.length ? usage.iterations : [usage];
  return iterations.map((counts) => priced(counts, model, agent)).reduce(addUsage, NO_USAGE);
}

/** How much of the context window the conversation fills after this reply. */
export function contextTokensOf({ usage, model }: Anthropic.Beta.BetaMessage, agent: Agent): number {
  const last: Counts = usage.iterations?.findLast((counts) => counts.type === 'message') ?? usage;
  return totalTokens(priced(last, model, agent));
}
