import type Anthropic from '@anthropic-ai/sdk';
import type { Duration } from '@temporalio/common';
import type { z } from 'zod';
import type { Retry } from '../contract/plans.ts';
import type { CheckedName } from '../contract/tool-types.ts';
import type { User } from '../contract/user.ts';
import { checkCallers, checkServerTools } from './api-options.ts';
import type { Budget } from './budget.ts';
import { Checks, type RetryOptions, type Warning } from './checks.ts';
import { checkGuards, type Guard } from './guard.ts';
import { type CheckedLimits, type Limits, toDollarBudgets, toLimits } from './limits.ts';
import { defaultCompactAt, type Price, priceOf } from './models.ts';
import { objectSchema, type Schema } from './schema/compile.ts';
import type { JsonSchema } from './schema/json-schema.ts';
import { checkStrictLimits, strictSchema } from './schema/strict.ts';
import { toolOf } from './sources.ts';
import type { Tool, Toolset } from './tool.ts';

/** Request parameters that the loop sets itself, or that would move the record out of Temporal. */
const RESERVED = [
  ...(['model', 'messages', 'system', 'tools', 'tool_choice', 'stream', 'max_tokens', 'thinking'] as const),
  ...(['cache_control', 'output_format', 'thread', 'resumption', 'compaction'] as const),
];

/** `true` stands for every tool, and a list for the tools named. */
export interface Reveal<Arguments = string, Results = Arguments> {
  arguments?: boolean | readonly Arguments[];
  results?: boolean | readonly Results[];
  /** Thinking can quote the system prompt and any result. */
  thinking?: boolean;
  /** The names of the budgets, guards and pauses that acted, and where any budget stands. */
  rules?: boolean;
}

/** What `defineAgent` takes. */
export interface AgentOptions<
  Name extends string = string,
  Output = unknown,
  Tools extends Tool | Toolset = Tool | Toolset,
  Revealed = Reveal,
> {
  /** What clients start it by. */
  name: Name;
  /** A function is asked before each request, and gets the nearest settings that its model takes. */
  model: Anthropic.Model | ((user: User) => Anthropic.Model | Promise<Anthropic.Model>);
  /** A function is evaluated once, when the conversation opens. */
  system?: string | ((user: User) => string | Promise<string>);
  /**
   * What the model must know afresh in each turn, such as the date: up to 16,000 characters, within 5 seconds. It is
   * read as the runtime's words. A sub-agent reads its own, and not its parent's.
   */
  context?: (turn: { user: User; now: Date }) => string | undefined | Promise<string | undefined>;
  /** Its tools, MCP servers and sub-agents. */
  tools?: readonly Tools[];
  /** Caps on rounds, calls, tokens and dollars. Default: 20 rounds a turn. */
  limits?: Limits;
  /** Checks of your own, run in this order. Those on calls and results also hold in this agent's sub-agents. */
  guards?: readonly Guard[];
  /** With `in-order` a reply's writes run one after another, and stop at the first that does not succeed. Default: `parallel`. */
  writes?: 'parallel' | 'in-order';
  /** The shape of every answer. The turn's result then has a validated `output`. */
  output?: z.ZodType<Output>;
  /** A conversation with nothing to do closes after this long. Default: 7 days. */
  idleTimeout?: Duration;
  /** Default: 16,000. A reply that is cut off is asked for again with twice as much, at most twice. */
  maxTokens?: number;
  /** Passed to the API. */
  thinking?: Anthropic.Beta.BetaThinkingConfigParam;
  /** Passed to the API. */
  effort?: Anthropic.Beta.BetaOutputConfig['effort'];
  /**
   * Tools that the API runs itself, such as web search. No approval or retry rule applies to them. Add `untrusted:
   * true` to one whose results an outsider can write. Those that the API does not run (memory, bash, text editor,
   * computer, browser, wait) are refused.
   */
  serverTools?: readonly (Exclude<Anthropic.Beta.BetaToolUnion, Anthropic.Beta.BetaTool> & { untrusted?: boolean })[];
  /** Any other Messages API parameter, such as `betas` or `metadata`. */
  request?: Partial<Omit<Anthropic.Beta.MessageCreateParams, (typeof RESERVED)[number]>>;
  /** The prompt cache's lifetime. Default: `5m`. */
  cache?: '5m' | '1h' | false;
  /** Asked instead, from the third attempt on, while `model` is overloaded. */
  fallbackModel?: Anthropic.Model;
  /**
   * For `fallbackModel`. Default: the agent's own settings, or the nearest that the fallback takes. A thinking budget
   * becomes adaptive thinking, adaptive or disabled thinking its default, an effort `high` or none, `maxTokens` its own
   * limit, and `request.speed` standard. `request.inference_geo` is never dropped.
   */
  fallbackSettings?: Pick<AgentOptions, 'thinking' | 'effort' | 'maxTokens'>;
  /** For requests to the model. Default: 60 attempts, from 1 second to 1 minute apart, nearly an hour in all. */
  retry?: RetryOptions;
  /** How long a request may stay silent before it is tried again. Default: 60 seconds. */
  stallTimeout?: Duration;
  /** How often viewers get more of a reply that is being written. With `false` it comes whole. Default, and at most: every 125 ms. */
  partialText?: Duration | boolean;
  /** The context size, in tokens, at which older messages are summarized. Default: 75% of the model's window. */
  compactAt?: number;
  /** Prices by model id, for dollar figures and caps. They take the place of the built-in ones. */
  prices?: Record<string, Price>;
  /** What the HTTP API shows the user besides text. Default: only the names and outcomes of calls. */
  reveal?: Revealed;
  /** Findings of `steadyhand check` to accept, each with its reason. */
  waive?: Record<string, string>;
}

type Resolved = 'tools' | 'limits' | 'output' | 'idleTimeout' | 'retry' | 'stallTimeout' | 'partialText';

/**
 * A checked agent. Its fields are for the runtime; only `name` is stable.
 * @opaque
 */
export interface Agent<Name extends string = string, Output = unknown, Tools extends Tool | Toolset = Tool | Toolset>
  extends Omit<AgentOptions<Name>, Resolved> {
  kind: 'agent';
  warnings: Warning[];
  tools: readonly Tools[];
  limits: CheckedLimits;
  dollarBudgets: Budget[];
  output?: { schema: Schema; format: JsonSchema; type?: Output };
  idleTimeoutMs: number;
  stallTimeoutMs: number;
  /** Zero is as often as possible. */
  partialTextMs: number | false;
  retry: Retry;
  maxTokens: number;
  compactAt: number;
  prices: Record<string, Price>;
}

/** Only `agentTool` sets `subAgent`, and always to a checked agent. */
export const subAgentOf = (tool: Tool | Toolset): Agent | undefined =>
  tool.kind === 'tool' ? (tool.subAgent as Agent | undefined) : undefined;

const OPTIONS = [
  ...['name', 'model', 'system', 'tools', 'limits', 'output', 'idleTimeout', 'maxTokens', 'thinking', 'effort'],
  ...['serverTools', 'request', 'cache', 'fallbackModel', 'retry', 'stallTimeout', 'compactAt', 'prices', 'waive'],
  ...['reveal', 'fallbackSettings', 'guards', 'writes', 'partialText', 'context'],
];

/** Checks that an agent's tools fit in one request and, once all of them are known, that every source exists. */
export function checkTools(agent: Pick<Agent, 'name' | 'tools' | 'serverTools' | 'output'>): void {
  const checks = new Checks(`Agent "${agent.name}"`);
  const tools = agent.tools.filter((tool) => tool.kind === 'tool');
  const names = new Set((agent.serverTools ?? []).flatMap((tool) => ('name' in tool ? [tool.name as string] : [])));
  for (const { name } of tools) {
    if (names.has(name)) checks.fail(`has two tools named "${name}". Rename one.`);
    names.add(name);
  }
  checkCallers(tools, agent.serverTools ?? [], checks);
  // Only the tools that are in every request count: the others may never meet in one.
  const strict = tools.filter((tool) => tool.strict && !tool.availableTo && !tool.deferLoading);
  checkStrictLimits(
    strict.map((tool) => tool.offeredSchema),
    agent.output?.format,
    checks,
  );
  if (tools.length < agent.tools.length) return;
  for (const tool of tools) {
    const missing = Object.values(tool.sources)
      .flat()
      .flatMap((source) => toolOf(source) ?? [])
      .find((source) => !names.has(source));
    if (missing) checks.fail(`has no tool "${missing}", which "${tool.name}" names in sources. Add it to tools.`);
  }
}

/** The models that are known before there is a user. */
export const fixedModels = ({ model, fallbackModel }: Pick<AgentOptions, 'model' | 'fallbackModel'>): string[] =>
  [model, fallbackModel].filter((one) => typeof one === 'string');

/** Why a dollar cap cannot hold for these models, if it cannot. */
export function unpricedModel(models: string[], prices: Record<string, Price>): string | undefined {
  const name = models.find((model) => !priceOf(model, prices));
  return name && `has a dollar cap, but "${name}" has no known price. Add prices: { "${name}": { input, output } }.`;
}

function checkPrices(options: AgentOptions, limits: CheckedLimits, checks: Checks): void {
  const { prices = {}, limits: given } = options;
  for (const [name, price] of Object.entries(prices)) {
    checks.keys(price, ['input', 'output', 'cacheRead'], `prices.${name}`);
    if (![price.input, price.output, price.cacheRead ?? 0].every((rate) => Number.isFinite(rate) && rate >= 0)) {
      checks.fail(`has an invalid price for "${name}". Give input and output in dollars for a million tokens.`);
    }
  }
  if ([limits.turn, limits.conversation, given?.user, given?.tenant].every((caps) => caps?.dollars === undefined))
    return;
  const problem = unpricedModel(fixedModels(options), prices);
  if (problem) checks.fail(problem);
}

function checkFallback({ fallbackModel, fallbackSettings: settings }: AgentOptions, checks: Checks): void {
  if (settings === undefined) return;
  checks.keys(settings, ['thinking', 'effort', 'maxTokens'], 'fallbackSettings');
  if (!fallbackModel) checks.fail('has fallbackSettings but no fallbackModel. Name the model that they are for.');
  if (settings.maxTokens !== undefined) checks.count('fallbackSettings.maxTokens', settings.maxTokens);
}

function checkReveal({ reveal = {}, tools = [] }: AgentOptions, checks: Checks): void {
  checks.keys(reveal, ['arguments', 'results', 'thinking', 'rules'], 'reveal');
  // A toolset's names are not known until a worker has loaded it.
  const isTool = (name: unknown) => tools.some((tool) => tool.kind === 'toolset' || tool.name === name);
  for (const [part, rule = false] of Object.entries(reveal)) {
    const isByTool = part === 'arguments' || part === 'results';
    if (typeof rule === 'boolean' || (isByTool && Array.isArray(rule) && rule.every(isTool))) continue;
    const choices = isByTool ? "true, false or a list of this agent's tool names" : 'true or false';
    checks.fail(`has an invalid reveal.${part}: ${JSON.stringify(rule)}. Use ${choices}.`);
  }
}

function toPartialTextMs(given: Duration | boolean, checks: Checks): number | false {
  if (typeof given === 'boolean') return given && 0;
  if (!(Number.parseFloat(String(given)) > 0)) {
    checks.fail(
      `has an invalid partialText: ${JSON.stringify(given)}. Use a duration such as "1s", or false for none.`,
    );
  }
  return checks.duration('partialText', given);
}

/** Defines an agent: a model, a prompt, tools and limits. A bad or misspelt option throws at once, with the fix. */
export function defineAgent<
  const Name extends string,
  Output = undefined,
  Tools extends Tool | Toolset = Tool | Toolset,
  Arguments extends string = string,
  Results extends string = string,
>(
  options: AgentOptions<Name, Output, Tools, Reveal<CheckedName<Tools, Arguments>, CheckedName<Tools, Results>>>,
): Agent<Name, Output, Tools>;
export function defineAgent(options: AgentOptions): Agent {
  const checks = new Checks(`Agent ${JSON.stringify(options?.name ?? '')}`);
  checks.keys(options, OPTIONS);
  checks.name(options.name);
  const {
    tools = [],
    limits = {},
    output,
    idleTimeout = '7 days',
    stallTimeout = '60s',
    partialText = true,
    retry = {},
    ...rest
  } = options;
  const { model, system, cache, request = {} } = rest;
  if (typeof model === 'function') checks.functions({ model });
  else if (typeof model !== 'string' || model.trim() === '')
    checks.fail('has no model. Set one, such as "claude-sonnet-5-6".');
  if (!['undefined', 'string', 'function'].includes(typeof system)) {
    checks.fail('has an invalid system. Give a string, or a function of the user.');
  }
  if (typeof system === 'function') checks.functions({ system });
  checks.functions({ context: rest.context });
  checkServerTools(rest.serverTools ?? [], checks);
  if (![undefined, false, '5m', '1h'].includes(cache)) checks.fail('has an invalid cache. Use "5m", "1h" or false.');
  if (!Array.isArray(tools) || tools.some((tool) => tool?.kind !== 'tool' && tool?.kind !== 'toolset')) {
    checks.fail('has something in tools that is not a tool. Make each with defineTool, agentTool or mcpServer.');
  }
  const reserved = RESERVED.find((parameter) => parameter in request);
  if (reserved) checks.fail(`sets request.${reserved}, which Steadyhand manages. Use the agent's own option, if any.`);
  const sampling = ['temperature', 'top_p', 'top_k'].find((parameter) => parameter in request);
  if (sampling) checks.fail(`sets request.${sampling}, which the API no longer accepts. Remove it.`);
  if (![undefined, 'parallel', 'in-order'].includes(rest.writes))
    checks.fail('has invalid writes. Use "parallel" or "in-order".');
  checkGuards(rest.guards ?? [], checks);
  checkReveal(options, checks);
  checkFallback(options, checks);

  const checkedLimits = toLimits(limits, checks);
  checkPrices(options, checkedLimits, checks);
  const schema = output && objectSchema(output, 'output', checks);
  const checkedOutput = schema && { schema, format: strictSchema(schema, checks) };
  checkTools({ ...rest, tools, output: checkedOutput });
  return {
    ...rest,
    kind: 'agent',
    tools,
    limits: checkedLimits,
    dollarBudgets: toDollarBudgets(options.name, limits, checks),
    warnings: checks.warnings,
    output: checkedOutput,
    idleTimeoutMs: checks.duration('idleTimeout', idleTimeout),
    stallTimeoutMs: checks.duration('stallTimeout', stallTimeout),
    partialTextMs: toPartialTextMs(partialText, checks),
    retry: checks.retry(retry, { maximumAttempts: 60, maximumInterval: 60_000 }),
    maxTokens: checks.count('maxTokens', rest.maxTokens ?? 16_000),
    compactAt: checks.count('compactAt', rest.compactAt ?? defaultCompactAt(fixedModels(options))),
    prices: rest.prices ?? {},
  };
}
