import type { Agent } from '../../definitions/agent.ts';
import { capacityOf, traitsOf } from '../../definitions/models.ts';

export type ModelSettings = Pick<Agent, 'thinking' | 'effort' | 'maxTokens' | 'request'>;

/** The nearest thinking that a model takes. Leaving the setting out gives the model's default. */
function nearestThinking(thinking: Agent['thinking'], accepted: readonly string[]): Agent['thinking'] {
  if (!thinking || accepted.includes(thinking.type)) return thinking;
  if (thinking.type !== 'enabled') return undefined;
  const { budget_tokens: _budget, ...rest } = thinking;
  return { ...rest, type: 'adaptive' };
}

export function nearestSettings(agent: Agent, model: string): ModelSettings {
  const traits = traitsOf(model);
  if (!traits) return agent;
  const { speed, output_config: outputConfig, ...request } = agent.request ?? {};
  const { effort: passedEffort, ...otherOutput } = outputConfig ?? {};
  const effort = agent.effort ?? passedEffort;
  return {
    thinking: nearestThinking(agent.thinking, traits.thinking),
    effort: effort && (traits.efforts.includes(effort) ? effort : traits.efforts.find((level) => level === 'high')),
    maxTokens: Math.min(agent.maxTokens, capacityOf(model).outputTokens),
    // `inference_geo` stays even for a model that rejects it: an outage is no reason to leave a region.
    request: { ...request, output_config: otherOutput, ...(traits.hasFastMode && speed && { speed }) },
  };
}

/** The agent's settings are written for its `model`. The fallback gets its own, or else the nearest that it takes. */
export function settingsFor(agent: Agent, model: string): ModelSettings {
  if (model === agent.model) return agent;
  const nearest = nearestSettings(agent, model);
  return { ...nearest, ...agent.fallbackSettings, maxTokens: agent.fallbackSettings?.maxTokens ?? nearest.maxTokens };
}
