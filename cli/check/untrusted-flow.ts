import type { LoadedAgent } from '../../definitions/catalog.ts';
import { isPlain } from '../../definitions/schema/plain-output.ts';
import type { Tool } from '../../definitions/tool.ts';

export type ServerTool = NonNullable<LoadedAgent['serverTools']>[number];

export const serverToolName = (tool: ServerTool): string =>
  String('name' in tool ? tool.name : 'mcp_server_name' in tool ? tool.mcp_server_name : tool.type);

export const alwaysNeedsApproval = ({ rules }: Tool): boolean => rules.some(({ when }) => !when);

/** The agents whose model can come to read what `reader` has read: in a sub-agent's task, or in its answer. */
export function reachedFrom<A extends LoadedAgent>(
  reader: A,
  agents: readonly A[],
  passesTask: (tool: Tool) => boolean,
): A[] {
  const delegates = (parent: A, child: A) => parent.tools.filter((tool) => tool.subAgent?.name === child.name);
  const reached = new Set([reader]);
  for (const child of reached) {
    if (child.output && isPlain(child.output.schema.json)) continue;
    for (const parent of agents) if (delegates(parent, child).length > 0) reached.add(parent);
  }
  // Going down comes second: a sub-agent that two agents share carries nothing from one to the other.
  for (const parent of reached) {
    for (const child of agents) if (delegates(parent, child).some(passesTask)) reached.add(child);
  }
  return [...reached];
}

/** For each agent, the untrusted tools whose results can reach its model. */
export function untrustedReaching<A extends LoadedAgent>(agents: readonly A[], passesTask: (tool: Tool) => boolean) {
  const reaching = new Map<A, string[]>(agents.map((agent) => [agent, []]));
  for (const reader of agents) {
    const names = [
      ...reader.tools.filter((tool) => tool.untrusted).map(({ name }) => name),
      ...(reader.serverTools ?? []).filter((tool) => tool.untrusted).map(serverToolName),
    ];
    for (const agent of reachedFrom(reader, agents, passesTask)) reaching.get(agent)?.push(...names);
  }
  return reaching;
}
