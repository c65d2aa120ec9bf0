import { type Agent, checkTools } from '../../definitions/agent.ts';
import { type LoadedAgent, mergeTools } from '../../definitions/catalog.ts';
import { allAgents, budgetsOf } from '../../definitions/config.ts';
import type { Tool, Toolset } from '../../definitions/tool.ts';
import type { Finding } from './finding.ts';

export interface InspectedAgent extends LoadedAgent {
  /** False if one of its toolsets did not load. */
  complete: boolean;
  /** The name of the toolset, for each tool that comes from one. */
  toolsetOf: ReadonlyMap<Tool, string>;
}

const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** A finding made from an error whose message already includes the fix. */
const failure = (code: string, tool: string | null, reason: string): Finding => ({
  code,
  severity: 'error',
  tool,
  reason,
  fix: '',
});

async function inspectToolset(toolset: Toolset, directory: string): Promise<{ tools?: Tool[]; findings: Finding[] }> {
  const findings: Finding[] = [];
  const attempt = async <T>(step: string, work: () => Promise<T> | undefined) => {
    try {
      return await work();
    } catch (error) {
      // What the toolset has already reported is the cause.
      if (findings.length > 0) return undefined;
      findings.push(
        failure(
          'toolset-failed',
          toolset.name,
          `The toolset "${toolset.name}" could not be ${step}: ${messageOf(error)}`,
        ),
      );
      return undefined;
    }
  };
  const reported = await attempt('reviewed', () => toolset.review?.({ directory }));
  findings.push(...(reported ?? []).map(({ code, tool, message }) => failure(code, tool, message)));
  const tools = await attempt('loaded', () => toolset.load({ directory }));
  await attempt('closed', () => toolset.close());
  return { tools, findings };
}

/** Loads what a worker would, but goes on past a failure and returns it as a finding. */
export async function inspect(configured: readonly Agent[], directory: string) {
  const all = allAgents(configured);
  const toolsets = new Set(all.flatMap((agent) => agent.tools).filter((tool) => tool.kind === 'toolset'));
  const loaded = new Map(
    await Promise.all([...toolsets].map(async (one) => [one, await inspectToolset(one, directory)] as const)),
  );
  const findings = [...loaded.values()].flatMap((result) => result.findings);
  const agents = all.map((agent): InspectedAgent => {
    const groups = agent.tools.map((tool) => (tool.kind === 'tool' ? [tool] : loaded.get(tool)?.tools));
    const tools = mergeTools(agent, groups);
    const owners = agent.tools.flatMap((owner, index) => (groups[index] ?? []).map(() => owner));
    const toolsetOf = new Map(
      tools.flatMap((tool, index) => (owners[index]?.kind === 'toolset' ? [[tool, owners[index].name]] : [])),
    );
    return { ...agent, tools, toolsetOf, complete: !groups.includes(undefined) };
  });
  const checks = agents.filter(({ complete }) => complete).map((agent) => () => checkTools(agent));
  for (const check of [...checks, () => budgetsOf(agents)]) {
    try {
      check();
    } catch (error) {
      findings.push(failure('invalid-definition', null, messageOf(error)));
    }
  }
  return { agents, findings };
}
