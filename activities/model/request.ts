import type Anthropic from '@anthropic-ai/sdk';
import { blocksOf, isThinking, type Message } from '../../contract/content.ts';
import type { Container, Setup } from '../../contract/log.ts';
import type { Agent } from '../../definitions/agent.ts';
import { capacityOf, isBedrock } from '../../definitions/models.ts';
import { settingsFor } from './settings.ts';

export type ModelRequest = Anthropic.Beta.Messages.MessageCreateParamsNonStreaming;

export interface RequestShape {
  model: string;
  messages: Message[];
  /** Send the tools, but allow no call. */
  noCalls?: boolean;
  /** Leave the agent's output schema and stop sequences out. */
  plainText?: boolean;
  cutOffs?: number;
}

export function maxTokensFor(agent: Agent, model: string, cutOffs = 0): number {
  const { maxTokens } = settingsFor(agent, model);
  return Math.max(maxTokens, Math.min(maxTokens * 2 ** cutOffs, capacityOf(model).outputTokens));
}

function markLast<T extends object>(items: T[], mark: object, fits: (item: T) => boolean): T[] {
  const index = items.findLastIndex(fits);
  return index < 0 ? items : items.with(index, { ...(items[index] as T), ...mark });
}

/** Breakpoints after the tools and the system prompt, which conversations share, and one that follows the messages. */
function withCaching(ttl: '5m' | '1h', model: string, parts: { system: string; tools: object[]; messages: Message[] }) {
  const mark = { cache_control: { type: 'ephemeral', ...(ttl === '1h' && { ttl }) } };
  const tools = markLast(parts.tools, mark, (tool) => !('defer_loading' in tool && tool.defer_loading));
  const system = parts.system && [{ type: 'text', text: parts.system, ...mark }];
  const last = parts.messages.at(-1);
  // Bedrock rejects a breakpoint at the top level.
  if (!last || !isBedrock(model)) return { ...parts, tools, system, ...mark };
  const content = markLast(blocksOf(last.content), mark, (block) => !isThinking(block));
  return { tools, system, messages: parts.messages.with(-1, { ...last, content }) };
}

export function buildRequest(
  agent: Agent,
  { setup, container }: { setup?: Setup; container?: Container },
  shape: RequestShape,
): ModelRequest {
  const { model, messages, noCalls, plainText, cutOffs } = shape;
  const { cache = '5m', output } = agent;
  const { thinking, effort, request: { output_config: ownOutput, ...request } = {} } = settingsFor(agent, model);
  const plain = { system: setup?.system.trim() ? setup.system : '', tools: setup?.tools ?? [], messages };
  const { system, tools, ...rest } = cache ? withCaching(cache, model, plain) : plain;
  const outputConfig = {
    ...ownOutput,
    ...(effort && { effort }),
    ...(output && !plainText && { format: { type: 'json_schema', schema: output.format } }),
  };
  const ownContainer = typeof request.container === 'object' && request.container;
  return {
    ...request,
    ...(plainText && { stop_sequences: undefined }),
    model,
    max_tokens: maxTokensFor(agent, model, cutOffs),
    ...(tools.length > 0 && { tools, ...(noCalls && { tool_choice: { type: 'none' } }) }),
    ...(system && { system }),
    ...rest,
    ...(thinking && { thinking }),
    ...(Object.keys(outputConfig).length > 0 && { output_config: outputConfig }),
    ...(container && { container: ownContainer ? { ...ownContainer, id: container.id } : container.id }),
  } as ModelRequest;
}
