import type Anthropic from '@anthropic-ai/sdk';
import { blocksOf, isThinking, type Message } from '../../contract/content.ts';
import type { Transcript } from '../../contract/transcript.ts';
import type { Agent } from '../../definitions/agent.ts';
import { capacityOf } from '../../definitions/models.ts';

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

export const maxTokensFor = (agent: Agent, model: string, cutOffs = 0): number =>
  Math.max(agent.maxTokens, Math.min(agent.maxTokens * 2 ** cutOffs, capacityOf(model).outputTokens));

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
  // Bedrock, whose model ids have this prefix, rejects a breakpoint at the top level.
  if (!last || !model.includes('anthropic.')) return { ...parts, tools, system, ...mark };
  const content = markLast(blocksOf(last.content), mark, (block) => !isThinking(block));
  return { tools, system, messages: parts.messages.with(-1, { ...last, content }) };
}

export function buildRequest(agent: Agent, transcript: Transcript, shape: RequestShape): ModelRequest {
  const { model, messages, noCalls, plainText, cutOffs } = shape;
  const { cache = '5m', thinking, effort, output, request } = agent;
  const { setup, container, openServerCalls } = transcript;
  const plain = { system: setup?.system.trim() ? setup.system : '', tools: setup?.tools ?? [], messages };
  const { system, tools, ...rest } = cache ? withCaching(cache, model, plain) : plain;
  const outputConfig = {
    ...request?.output_config,
    ...(effort && { effort }),
    ...(output && !plainText && { format: { type: 'json_schema', schema: output.format } }),
  };
  const reuseContainer = container && (openServerCalls.size > 0 || Date.parse(container.expiresAt) > Date.now());
  const ownContainer = typeof request?.container === 'object' && request.container;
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
    ...(reuseContainer && { container: ownContainer ? { ...ownContainer, id: container.id } : container.id }),
  } as ModelRequest;
}
