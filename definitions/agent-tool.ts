import { z } from 'zod';
import type { Agent } from './agent.ts';
import { Checks } from './checks.ts';
import { defineTool, type Tool, type ToolOptions } from './tool.ts';

export interface AgentToolOptions<SubAgent extends Agent = Agent, Name extends string = string>
  extends Pick<
    ToolOptions<{ task: string }>,
    'description' | 'approval' | 'availableTo' | 'alone' | 'waive' | 'afterUntrusted'
  > {
  agent: SubAgent;
  /** Default: the agent's name. */
  name?: Name;
}

const inputSchema = z.object({
  task: z
    .string()
    .trim()
    .min(1)
    .describe('What to do, with every fact that is needed. The other agent sees nothing else of this conversation.'),
});

/** An agent as another agent's tool. Each call is a child workflow for the same user, charged to the parent. */
export function agentTool<SubAgent extends Agent, const Name extends string = SubAgent['name']>(
  options: AgentToolOptions<SubAgent, Name>,
): Tool<NoInfer<Name>, { task: string }> & { subAgent: SubAgent };
export function agentTool(options: AgentToolOptions): Tool {
  const checks = new Checks(`Tool ${JSON.stringify(options?.name ?? options?.agent?.name ?? '')}`);
  checks.keys(options, ['agent', 'name', 'description', 'approval', 'availableTo', 'alone', 'waive', 'afterUntrusted']);
  const { agent, ...rest } = options;
  if (agent?.kind !== 'agent') checks.fail('has no agent. Give one made by defineAgent.');
  if ([rest.approval].flat().some((rule) => rule?.background)) {
    checks.fail('is an agent, which cannot run in the background. Remove approval.background.');
  }
  if (typeof rest.afterUntrusted === 'object' && rest.afterUntrusted?.background) {
    checks.fail('is an agent, which cannot run in the background. Remove afterUntrusted.background.');
  }
  const onlyReads = agent.tools.every((tool) => (tool.kind === 'tool' ? tool.effect === 'read' : tool.onlyReads));
  const tool = defineTool({
    ...rest,
    name: rest.name ?? agent.name,
    inputSchema,
    // The mark passes into the sub-agent, where each of its tools has a rule of its own.
    afterUntrusted: rest.afterUntrusted ?? 'allow',
    effect: onlyReads ? 'read' : 'write',
    // The tool's activity makes the usual checks, and hands this task to the workflow.
    run: ({ task }) => task,
  });
  return { ...tool, subAgent: agent };
}
