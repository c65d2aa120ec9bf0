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
const FABLE_5_1 = { input: 10, output: 50, cacheRead: 0.25 };
const FABLE_5 = { input: 10, output: 50, cacheRead: 1 };

const PRICES: Record<string, ListedPrice> = {
  'fable-5-2': { input: 8, output: 40, cacheRead: 0.2 },
  'fable-5-1': FABLE_5_1,
  'fable-5': FABLE_5,
  'mythos-5-1': FABLE_5_1,
  'mythos-5': FABLE_5,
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

export const listedPriceOf = (model: string): ListedPrice | undefined => PRICES[modelFamily(model)];

export function priceOf(model: string, overrides: Record<string, Price>): ListedPrice | undefined {
  const family = modelFamily(model);
  const override = overrides[model] ?? Object.entries(overrides).find(([name]) => modelFamily(name) === family)?.[1];
  return override ?? listedPriceOf(model);
}

/** Bedrock's ids have the vendor's prefix, or are ARNs. */
export const isBedrock = (model: string): boolean => /anthropic\.|^arn:aws[\w-]*:bedrock:/.test(model);

/** A Bedrock id that keeps inference in one region or geography. */
export const isBedrockRegional = (model: string): boolean =>
  model.includes('anthropic.') && !model.includes('global.anthropic.');

/** The settings that a model takes. */
export interface Traits {
  /** 5.6 for `claude-opus-5-6`. */
  version: number;
  thinking: ('enabled' | 'adaptive' | 'disabled')[];
  efforts: ('low' | 'medium' | 'high' | 'xhigh' | 'max')[];
  hasFastMode: boolean;
}

const WITH_FAST_MODE = ['fable-5-2', 'mythos-5-2', 'opus-5-5', 'opus-5'];

/** Undefined for an id that does not name its model. */
export function traitsOf(model: string): Traits | undefined {
  const [family, line, major, minor = '0'] = /^([a-z]+)-(\d+)(?:-(\d+))?$/.exec(modelFamily(model)) ?? [];
  if (!family || !model.includes('claude-')) return undefined;
  const version = Number(`${major}.${minor}`);
  const alwaysThinks = line === 'fable' || line === 'mythos' || (line !== 'haiku' && version >= 5.5);
  const hasEffort = version >= (line === 'opus' ? 4.5 : 4.6);
  const where = <const T>(holds: boolean, ...values: T[]): T[] => (holds ? values : []);
  return {
    version,
    thinking: [
      ...where(version < 4.7, 'enabled'),
      ...where(version > 4.5, 'adaptive'),
      ...where(!alwaysThinks, 'disabled'),
    ],
    efforts: [
      ...where(hasEffort, 'low', 'medium', 'high'),
      ...where(version >= 4.7, 'xhigh'),
      ...where(version >= 4.6, 'max'),
    ],
    hasFastMode: WITH_FAST_MODE.includes(family),
  };
}

/** Three quarters of the smallest window among these models. */
export const defaultCompactAt = (models: string[]): number =>
  Math.min(Number.MAX_SAFE_INTEGER, ...models.map((model) => capacityOf(model).contextTokens * 0.75));

/** An id that does not name its model is taken to have the smallest window and output limit of the current ones. */
export function capacityOf(model: string): { contextTokens: number; outputTokens: number } {
  const version = traitsOf(model)?.version ?? 0;
  return { contextTokens: version >= 4.6 ? 1_000_000 : 200_000, outputTokens: version >= 5 ? 128_000 : 64_000 };
}
