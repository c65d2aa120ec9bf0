import type { Activities } from '../contract/activities.ts';
import { budgetsOf } from '../definitions/config.ts';
import type { Host } from './host.ts';

export const namesActivity =
  ({ catalog }: Host): Activities['steadyhand.names'] =>
  async () => {
    const agents = [...catalog.agents.values()];
    return {
      agents: agents.map(({ name, tools }) => ({
        name,
        tools: tools.map((tool) => ({ name: tool.name, subAgent: tool.subAgent && { name: tool.subAgent.name } })),
      })),
      budgets: budgetsOf(agents).map(({ name, per, windowMs, limit }) => ({
        name,
        per,
        windowMs,
        limitVaries: typeof limit === 'function',
      })),
    };
  };
