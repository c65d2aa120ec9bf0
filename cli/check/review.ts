import type { Agent } from '../../definitions/agent.ts';
import type { Config } from '../../definitions/config.ts';
import type { Tool } from '../../definitions/tool.ts';
import { agentRules } from './agent-rules.ts';
import { argumentRules } from './argument-rules.ts';
import { argumentsOf } from './arguments.ts';
import { budgetRules } from './budget-rules.ts';
import { descriptionRules, overlaps } from './description-rules.ts';
import { effectRules } from './effect-rules.ts';
import { CODES, type Finding, quoteAll, type RuleFinding } from './finding.ts';
import { identityRules } from './identity-rules.ts';
import type { InspectedAgent } from './inspect.ts';
import { knownNames, referenceRules } from './references.ts';
import { untrustedRules } from './untrusted-rules.ts';
import { waiverFindings, waiverFor } from './waivers.ts';
import { wakingRules } from './waking-rules.ts';

function overlapRules(similar: Tool[] | undefined): RuleFinding[] {
  if (!similar) return [];
  return [
    {
      code: 'overlapping-tools',
      reason: `It reads much like ${quoteAll(similar.map(({ name }) => name))}, and neither description names the other.`,
      fix: 'Merge them, or say in each when to use the other.',
    },
  ];
}

/** Each finding comes with the tools that it is about, the one it is reported on first. */
function* ruleFindings(
  agent: InspectedAgent,
  agents: readonly InspectedAgent[],
  today: Date,
): Generator<[RuleFinding, Tool[]]> {
  const known = knownNames(agent);
  // A name that seems unknown may belong to the toolset that did not load.
  const references = (where: string, text: string) => (agent.complete ? referenceRules(where, text, known) : []);
  const system = typeof agent.system === 'string' ? agent.system : '';
  for (const finding of [
    ...agent.warnings,
    ...(agent.guards ?? []).flatMap((guard) => guard.warnings),
    ...agentRules(agent, today),
    ...references(`The system prompt of "${agent.name}"`, system),
  ]) {
    yield [finding, []];
  }
  const similar = overlaps(agent.tools);
  for (const tool of agent.tools.filter(({ builtIn }) => !builtIn)) {
    const found = argumentsOf(tool);
    const findings = [
      ...tool.warnings,
      ...identityRules(tool, found, agent.tools),
      ...effectRules(tool),
      ...budgetRules(tool, found),
      ...descriptionRules(tool),
      ...references(`In agent "${agent.name}", its text`, [tool, ...found].map((one) => one.description).join('\n')),
      ...argumentRules(tool, found),
    ];
    for (const finding of findings) yield [finding, [tool]];
    for (const finding of overlapRules(similar.get(tool))) yield [finding, [tool, ...(similar.get(tool) ?? [])]];
  }
  yield* untrustedRules(agent, agents);
}

/** Every finding once, waived ones included. Nothing here runs a tool's code or reaches outside the process. */
export function review(agents: readonly InspectedAgent[], today: Date, config?: Config): Finding[] {
  const findings: Finding[] = [];
  const raised = new Map<Agent | Tool, Set<string>>(
    agents.flatMap((agent) => [agent, ...agent.tools]).map((definition) => [definition, new Set()]),
  );
  for (const agent of agents) {
    for (const [{ severity, ...finding }, tools] of [
      ...ruleFindings(agent, agents, today),
      ...wakingRules(agent, config),
    ]) {
      const { code } = finding;
      const concerned = [...tools, agent];
      for (const definition of concerned) raised.get(definition)?.add(code);
      const waived = concerned.map((definition) => waiverFor(definition, code)).find(Boolean);
      findings.push({ ...finding, severity: severity ?? CODES[code], tool: tools[0]?.name ?? null, waived });
    }
  }
  const complete = agents.every((agent) => agent.complete);
  for (const [definition, codes] of raised) findings.push(...waiverFindings(definition, complete ? codes : undefined));
  // A tool that several agents share is reported once.
  return [...new Map(findings.map((finding) => [JSON.stringify(finding), finding])).values()];
}
