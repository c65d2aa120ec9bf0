import { type Agent, checkTools } from './agent.ts';
import { allAgents, budgetsOf } from './config.ts';
import type { Tool } from './tool.ts';

export interface LoadedAgent extends Agent {
  tools: readonly Tool[];
}

/** An agent as one request has it. */
export interface AgentWithModel extends LoadedAgent {
  model: string;
}

/** Every agent of a config by name, with its toolsets loaded. */
export interface Catalog {
  agents: ReadonlyMap<string, LoadedAgent>;
  close(): Promise<void>;
}

/** Lists an agent's tools. A toolset's tool that shares its name with another is prefixed with the toolset's name. */
export function mergeTools({ tools, serverTools = [] }: Agent, groups: (Tool[] | undefined)[]): Tool[] {
  const names = [...groups.flat(), ...serverTools].flatMap((tool) => (tool && 'name' in tool ? [tool.name] : []));
  const clashes = ({ name }: Tool) => names.indexOf(name) !== names.lastIndexOf(name);
  return tools.flatMap((source, index) =>
    (groups[index] ?? []).map((tool) =>
      source.kind === 'toolset' && clashes(tool) ? { ...tool, name: `${source.name}_${tool.name}`.slice(0, 64) } : tool,
    ),
  );
}

export async function loadCatalog(configured: readonly Agent[], directory: string): Promise<Catalog> {
  const all = allAgents(configured);
  const agents = new Map<string, LoadedAgent>();
  for (const agent of all) {
    const groups = agent.tools.map((tool) => (tool.kind === 'tool' ? [tool] : tool.load({ directory })));
    const loaded = { ...agent, tools: mergeTools(agent, await Promise.all(groups)) };
    checkTools(loaded);
    agents.set(agent.name, loaded);
  }
  budgetsOf([...agents.values()]);
  const toolsets = new Set(all.flatMap((agent) => agent.tools).filter((tool) => tool.kind === 'toolset'));
  return {
    agents,
    async close() {
      await Promise.all([...toolsets].map((toolset) => toolset.close()));
    },
  };
}
