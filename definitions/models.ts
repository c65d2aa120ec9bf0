/** US dollars for a million tokens. */
export interface Price {
  input: number;
  output: number;
  /** Default: a tenth of `input`. */
  cacheRead?: number;
}

interface ListedPrice extends Price {
  /** Prompts longer than `above` tokens cost `times` as much. */
  longPrompt?: { above: number; times: number };
}

const OPUS_5 = { input: 5, output: 25, cacheRead: 0.5 };

const PRICES: Record<string, ListedPrice> = {
  'fable-5-2': { input: 8, output: 40, cacheRead: 0.2 },
  'fable-5-1': { input: 10, output: 50, cacheRead: 0.25 },
  'fable-5': { input: 10, output: 50, cacheRead: 1 },
  'opus-5-6': { input: 4, output: 20, cacheRead: 0.2 },
  'opus-5-5': { input: 4, output: 20, cacheRead: 0.2 },
  'opus-5': OPUS_5,
  'opus-4-8': OPUS_5,
  'opus-4-7': OPUS_5,
  'opus-4-6': OPUS_5,
  'opus-4-5': OPUS_5,
  'sonnet-5-6': { input: 2, output: 10, cacheRead: 0.1 },
  'sonnet-5-5': { input: 2, output: 10, cacheRead: 0.1 },
  'sonnet-5': { input: 2, output: 10, cacheRead: 0.2 },
  'sonnet-4-6': { input: 3, output: 15, cacheRead: 0.3 },
  'haiku-5-5': { input: 0.1, output: 0.5, cacheRead: 0.01, longPrompt: { above: 100_000, times: 5 } },
  'haiku-4-5': { input: 1, output: 5, cacheRead: 0.1 },
};

/** `opus-5-6` from any spelling of its id: dated, or with a cloud's prefix and suffix. */
export const modelFamily = (model: string): string =>
  /claude-([a-z]+-\d+(?:-\d{1,2}(?!\d))?)/.exec(model)?.[1] ?? model;

export function priceOf(model: string, overrides: Record<string, Price>): ListedPrice | undefined {
  const family = modelFamily(model);
  const override = overrides[model] ?? Object.entries(overrides).find(([name]) => modelFamily(name) === family)?.[1];
  return override ?? PRICES[family];
}

/** Other models are taken to have the smallest window and output limit of the current ones. */
export function capacityOf(model: string): { contextTokens: number; outputTokens: number } {
  return ['opus-5-6', 'sonnet-5-6'].includes(modelFamily(model))
    ? { contextTokens: 1_000_000, outputTokens: 128_000 }
    : { contextTokens: 200_000, outputTokens: 64_000 };
}
