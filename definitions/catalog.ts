import { type Agent, checkToolNames } from './agent.ts';
import { allAgents } from './config.ts';
import type { Tool } from './tool.ts';

export interface LoadedAgent extends Agent {
  tools: readonly Tool[];
}

/** Every agent of a config by name, with its toolsets loaded. */
export interface Catalog {
  agents: ReadonlyMap<string, LoadedAgent>;
  close(): Promise<void>;
}

export async function loadCatalog(configured: readonly Agent[], directory: string): Promise<Catalog> {
  const all = allAgents(configured);
  const agents = new Map<string, LoadedAgent>();
  for (const agent of all) {
    const loading = agent.tools.map((tool) => (tool.kind === 'tool' ? [tool] : tool.load({ directory })));
    const loaded = { ...agent, tools: (await Promise.all(loading)).flat() };
    checkToolNames(loaded);
    agents.set(agent.name, loaded);
  }
  const toolsets = new Set(all.flatMap((agent) => agent.tools).filter((tool) => tool.kind === 'toolset'));
  return {
    agents,
    async close() {
      await Promise.all([...toolsets].map((toolset) => toolset.close()));
    },
  };
}
