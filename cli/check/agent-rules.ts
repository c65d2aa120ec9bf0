import { fixedModels } from '../../definitions/agent.ts';
import type { LoadedAgent } from '../../definitions/catalog.ts';
import { modelFamily } from '../../definitions/models.ts';
import type { RuleFinding } from './finding.ts';

const MAX_TOOLS = 12;
const RETIRED = /claude-(?:instant|v?[123](?!\d))|^(?:sonnet-4(?:-[05])?|opus-4(?:-[01])?)$/;
const RETIREMENTS = new Map([['opus-4-5', '2027-01-22']]);

function modelRules(agent: string, model: string, today: Date): RuleFinding[] {
  const family = modelFamily(model.trim().toLowerCase());
  const ends = RETIREMENTS.get(family);
  if (!ends && !RETIRED.test(family)) return [];
  const stillRuns = ends !== undefined && today < new Date(ends);
  return [
    {
      code: 'retired-model',
      severity: stillRuns ? 'warning' : 'error',
      reason: `Agent "${agent}" uses ${JSON.stringify(model)}, which ${stillRuns ? `retires on ${ends}` : 'is retired'}.`,
      fix: 'Move to a current model, such as "claude-sonnet-5-6".',
    },
  ];
}

export function agentRules({ name, model, fallbackModel, tools }: LoadedAgent, today: Date): RuleFinding[] {
  const findings = fixedModels({ model, fallbackModel }).flatMap((one) => modelRules(name, one, today));
  const inPrompt = tools.filter((tool) => !tool.deferLoading).length;
  if (inPrompt > MAX_TOOLS) {
    findings.push({
      code: 'too-many-tools',
      reason: `Agent "${name}" has ${inPrompt} tools in its prompt. The more there are, the easier it is to pick the wrong one.`,
      fix: `Keep at most ${MAX_TOOLS}: merge similar tools, move some to a sub-agent, or set deferLoading on rare ones.`,
    });
  }
  return findings;
}
