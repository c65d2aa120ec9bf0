/** The tokens that were bought, and their price. */
export interface Usage {
  /** Input that was neither read from the prompt cache nor written to it. */
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  /** The price of the tokens in US dollars, or null if a model had no known price. */
  dollars: number | null;
}

export const NO_USAGE: Usage = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0, dollars: 0 };

export const addUsage = (a: Usage, b: Usage): Usage => ({
  inputTokens: a.inputTokens + b.inputTokens,
  outputTokens: a.outputTokens + b.outputTokens,
  cacheReadTokens: a.cacheReadTokens + b.cacheReadTokens,
  cacheWriteTokens: a.cacheWriteTokens + b.cacheWriteTokens,
  dollars: a.dollars === null || b.dollars === null ? null : a.dollars + b.dollars,
});

export const totalTokens = (usage: Usage): number =>
  usage.inputTokens + usage.outputTokens + usage.cacheReadTokens + usage.cacheWriteTokens;

/** What caps are measured against. `dollars` counts the priced part even when `usage.dollars` is unknown. */
export interface Spend {
  rounds: number;
  calls: number;
  tokens: number;
  dollars: number;
}

export type Caps = Partial<Spend>;
