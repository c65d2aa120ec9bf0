import type Anthropic from '@anthropic-ai/sdk';
import { addUsage, NO_USAGE, type Usage } from '../../contract/usage.ts';
import type { AgentWithModel } from '../../definitions/catalog.ts';
import { isBedrockRegional, listedPriceOf, priceOf, traitsOf } from '../../definitions/models.ts';

export interface Counts {
  type?: string;
  model?: string | null;
  input_tokens?: number | null;
  output_tokens?: number | null;
  cache_read_input_tokens?: number | null;
  cache_creation_input_tokens?: number | null;
  cache_creation?: { ephemeral_1h_input_tokens: number } | null;
}

/** What a request's price depends on besides its reply. */
export interface Billing {
  agent: AgentWithModel;
  /** The model as it was asked for. A reply names it without a cloud's prefix, which says where it ran. */
  model: string;
  /** The region of a Vertex client. */
  region?: unknown;
}

type Billed = Pick<Anthropic.Beta.BetaMessage, 'usage' | 'model'>;

const FAST_MODE = 2;
const ONE_REGION = 1.1;

export const promptTokens = (counts: Counts): number =>
  (counts.input_tokens ?? 0) + (counts.cache_read_input_tokens ?? 0) + (counts.cache_creation_input_tokens ?? 0);

function priceFor(answering: string, { agent: { prices, model: primary }, model }: Billing) {
  // An ARN or a deployment's name says nothing of the model, so its price can only be given under that name.
  const ofAlias = traitsOf(model) ? undefined : prices[model];
  // A gateway may answer under another name than it was asked by, and a dollar cap must not stop counting then.
  return ofAlias ?? priceOf(answering, prices) ?? priceOf(model, prices) ?? priceOf(primary, prices);
}

/** The agent's own prices are those of the endpoint that it names, so only listed ones get an endpoint's premium. */
function multiplier({ usage }: Billed, { model, region }: Billing, isListed: boolean): number {
  const fastEndpoint = model.endsWith('-fast');
  const regionalEndpoint = isBedrockRegional(model) || (typeof region === 'string' && region !== 'global');
  const fast = fastEndpoint ? isListed : usage.speed === 'fast';
  const regional = regionalEndpoint ? isListed : usage.inference_geo === 'us';
  return (fast ? FAST_MODE : 1) * (regional ? ONE_REGION : 1);
}

function priced(counts: Counts, message: Billed, billing: Billing): Usage {
  const inputTokens = counts.input_tokens ?? 0;
  const outputTokens = counts.output_tokens ?? 0;
  const cacheReadTokens = counts.cache_read_input_tokens ?? 0;
  const cacheWriteTokens = counts.cache_creation_input_tokens ?? 0;
  const tokens = { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens };
  const answering = counts.model ?? message.model;
  const price: ReturnType<typeof priceOf> = priceFor(answering, billing);
  if (!price) return { ...tokens, dollars: null };
  const { input, output, cacheRead = input / 10, longPrompt } = price;
  const oneHourWrites =
    counts.cache_creation?.ephemeral_1h_input_tokens ?? (billing.agent.cache === '1h' ? cacheWriteTokens : 0);
  const cacheWrites = (cacheWriteTokens - oneHourWrites) * 1.25 + oneHourWrites * 2;
  const perMillion = (inputTokens + cacheWrites) * input + cacheReadTokens * cacheRead + outputTokens * output;
  const forLength = longPrompt && promptTokens(counts) > longPrompt.above ? longPrompt.times : 1;
  const isListed = [answering, billing.model].some((model) => listedPriceOf(model) === price);
  return { ...tokens, dollars: (perMillion * forLength * multiplier(message, billing, isListed)) / 1e6 };
}

/** The top-level counts leave out compaction and advisors, so iterations are summed wherever they are given. */
export function usageOf(message: Billed, billing: Billing): Usage {
  const iterations: Counts[] = message.usage.iterations?.length ? message.usage.iterations : [message.usage];
  return iterations.map((counts) => priced(counts, message, billing)).reduce(addUsage, NO_USAGE);
}
