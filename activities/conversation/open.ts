import { log } from '@temporalio/activity';
import type { Activities } from '../../contract/activities.ts';
import type { Setup } from '../../contract/log.ts';
import { jsonBytes, SIZES } from '../../contract/sizes.ts';
import type { User } from '../../contract/user.ts';
import { apiFieldsOf } from '../../definitions/api-options.ts';
import type { LoadedAgent } from '../../definitions/catalog.ts';
import { GUARD_POINTS } from '../../definitions/guard.ts';
import { withHookTimeout } from '../hook-timeout.ts';
import { type Host, modelTaskQueue, unknownAgent } from '../host.ts';
import { allowanceOf } from '../policy/allowances.ts';
import { untrustedAmong } from '../policy/imported-tools.ts';
import { untrustedServerTools } from '../policy/untrusted.ts';
import { Scrubber } from '../scrubbing.ts';
import { isAvailable } from '../tools/plan-call.ts';

const TOOL_SEARCH = { type: 'tool_search_tool_bm25_20251119', name: 'tool_search_tool_bm25' };

async function makeSetup(agent: LoadedAgent, user: User): Promise<Setup> {
  const { system = '', tools, serverTools = [] } = agent;
  const untrusted = untrustedServerTools(agent);
  const offered = tools.filter((tool) => isAvailable(tool, user));
  // Without a search tool the model could never find a deferred one.
  const needsSearch =
    offered.some((tool) => tool.deferLoading) && !serverTools.some((tool) => tool.type?.startsWith('tool_search'));
  const prompt = typeof system === 'string' ? system : await withHookTimeout(() => system(user));
  if (typeof prompt !== 'string') throw new TypeError('The system function must return a string.');
  return {
    system: prompt,
    tools: [
      ...offered.map((tool) => ({
        name: tool.name,
        description: tool.description,
        input_schema: tool.offeredSchema,
        ...apiFieldsOf(tool),
      })),
      ...serverTools.map(({ untrusted: _ours, ...tool }) => tool),
      ...(needsSearch ? [TOOL_SEARCH] : []),
    ],
    ...(untrusted.length > 0 && { untrusted }),
  };
}

/** Gives the workflow the agent's current policy and, when asked, the prompt and tools to record. */
export const openActivity =
  (host: Host): Activities['steadyhand.open'] =>
  async ({ agent: name, user, needsSetup, importedTools }) => {
    const agent = host.catalog.agents.get(name);
    if (!agent) return unknownAgent(host, name);
    const { notify, modelCallsPerSecond, eventsPerRun = 2500 } = host.config;
    const spender = { taskQueue: host.settings.taskQueue, user, rootId: '' };
    const dollarLimits = await Promise.all(agent.dollarBudgets.map((budget) => allowanceOf(budget, spender)));
    const guards = GUARD_POINTS.filter((point) => agent.guards?.some((guard) => guard[point]));
    const policy = {
      ...agent.limits,
      idleTimeoutMs: agent.idleTimeoutMs,
      eventsPerRun,
      notifies: notify !== undefined,
      record: host.record && {
        model: typeof agent.model === 'string' ? agent.model : undefined,
        messages: host.record.keepsMessages,
      },
      modelRetry: agent.retry,
      modelTaskQueue: modelCallsPerSecond === undefined ? undefined : modelTaskQueue(host.settings.taskQueue),
      writesInOrder: agent.writes === 'in-order' || undefined,
      guards: guards.length > 0 ? guards : undefined,
      dollarLimits: dollarLimits.length > 0 ? dollarLimits : undefined,
    };
    const untrusted = importedTools && untrustedAmong(host, agent, importedTools);
    if (!needsSetup) return { policy, untrusted };
    try {
      const setup = await makeSetup(agent, user);
      if (jsonBytes(setup) <= SIZES.setupBytes) return { policy, setup, untrusted };
      const limit = `${SIZES.setupBytes / 1024} KB`;
      return {
        reason: 'too_large',
        detail: `The system prompt and tools of "${name}" are over ${limit}. Shorten them.`,
      };
    } catch (error) {
      log.error('The system function failed', { agent: name, error: new Scrubber().error(error) });
      return { reason: 'system_prompt', detail: `The system function of "${name}" failed. The worker's log says why.` };
    }
  };
