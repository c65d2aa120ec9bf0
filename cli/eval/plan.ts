// Everything that can be refused is refused here, before a cent is spent.
import { relative } from 'node:path';
import { fixedModels, subAgentOf, unpricedModel } from '../../definitions/agent.ts';
import { allAgents } from '../../definitions/config.ts';
import { DEFAULT_TRIALS } from '../../testing/eval/limits.ts';
import { agentOf, type SuitePlan } from '../../testing/eval/run.ts';
import { caseKey, checkCaseNames } from '../../testing/eval/suite.ts';
import { defaultModelClient } from '../../workers/host.ts';
import { CommandError, usageError } from '../failure.ts';
import type { GlobalOptions } from '../options.ts';
import { warn } from '../output.ts';
import { terminalLine } from '../terminal-text.ts';
import { findSuites, type LoadedSuite, loadSuite } from './load-suite.ts';

export interface PlanOptions extends GlobalOptions {
  trials?: number;
  case?: string[];
  concurrency?: number;
  maxDollars?: number;
  k: number;
  scripted?: boolean;
}

export type Plan = SuitePlan & Pick<LoadedSuite, 'anthropic'>;

/** The agents that the plan's cases can reach. */
function agentsIn(plan: Plan) {
  const names = new Set(plan.cases.flatMap((one) => allAgents([agentOf(plan, one)]).map(({ name }) => name)));
  return plan.agents.filter(({ name }) => names.has(name));
}

function checkPlan(plan: Plan, { k, scripted, maxDollars }: PlanOptions): void {
  if (k > plan.trials)
    throw usageError(`pass^${k} needs ${k} trials, and there are ${plan.trials}. Add --trials ${k}.`);
  for (const one of plan.cases) {
    const subject = `Case ${JSON.stringify(one.name)}`;
    if (scripted && !one.script)
      throw usageError(`${subject} has no script for --scripted. Give it one, or choose other cases with --case.`);
    const agent = agentOf(plan, one);
    const models = [...allAgents([agent]).flatMap(fixedModels), ...(one.simulate?.model ? [one.simulate.model] : [])];
    const unpriced = maxDollars !== undefined && unpricedModel(models, agent.prices);
    if (unpriced) throw usageError(`The run ${unpriced} It goes on the agent "${agent.name}".`);
  }
}

function concurrencyOf({ suite, agents }: LoadedSuite, options: PlanOptions): number {
  const wanted = options.concurrency ?? suite.concurrency ?? 1;
  const remote = agents.flatMap(({ tools }) => tools).find(({ taskQueue }) => taskQueue);
  if (wanted === 1 || !remote) return wanted;
  warn('usage', `Trials run one at a time, because they would share the task queue of "${remote.name}".`, options);
  return 1;
}

async function modelOf({ anthropic }: LoadedSuite, { scripted }: PlanOptions): Promise<Plan['model']> {
  if (scripted) return 'scripted';
  if (anthropic) return anthropic.clients;
  return defaultModelClient().catch(() => {
    const fix = 'Set ANTHROPIC_API_KEY, in the environment or in .env, or export `anthropic` from the config.';
    throw new CommandError('no_api_key', `There is no key for the Claude API. ${fix} --scripted needs neither.`);
  });
}

export async function planRun(files: string[], options: PlanOptions): Promise<Plan[]> {
  const loaded: LoadedSuite[] = [];
  for (const file of findSuites(files)) loaded.push(await loadSuite(file, options));
  const all = loaded.flatMap(({ suite }) => suite.cases);
  checkCaseNames(all, 'The run');
  const matches = (name: string, text: string) => caseKey(name).includes(caseKey(text));
  const unmatched = options.case?.find((text) => !all.some(({ name }) => matches(name, text)));
  if (unmatched !== undefined) {
    const names = all.map(({ name }) => JSON.stringify(name)).join(', ');
    throw usageError(`No case has ${JSON.stringify(unmatched)} in its name. The cases are: ${names}.`);
  }
  const plans: Plan[] = [];
  for (const one of loaded) {
    const cases = one.suite.cases.filter(({ name }) => options.case?.some((text) => matches(name, text)) ?? true);
    if (cases.length === 0) continue;
    const trials = options.trials ?? one.suite.trials ?? DEFAULT_TRIALS;
    const plan = {
      ...one,
      cases,
      trials,
      concurrency: concurrencyOf(one, options),
      model: await modelOf(one, options),
    };
    checkPlan(plan, options);
    plans.push(plan);
  }
  return plans;
}

export const countTrials = (plans: Plan[]): number =>
  plans.reduce((sum, one) => sum + one.cases.length * one.trials, 0);

const listed = (items: string[]): string => terminalLine([...new Set(items)].join(', '));

export const writingTools = (plans: Plan[]): string[] =>
  plans
    .flatMap(agentsIn)
    .flatMap(({ tools }) => tools)
    .filter((tool) => tool.effect !== 'read' && !tool.builtIn && !subAgentOf(tool))
    .map(({ name }) => name);

/** What is about to happen. */
export function describePlans(plans: Plan[], { scripted, maxDollars }: PlanOptions): string {
  const cases = plans.flatMap((plan) => plan.cases).length;
  const models = plans
    .flatMap(agentsIn)
    .map(({ model }) => (typeof model === 'string' ? model : 'a model chosen by user'));
  const clients = plans.map(({ anthropic }) =>
    anthropic ? `the client of ${relative('.', anthropic.file)}` : "the environment's key",
  );
  const cap = maxDollars === undefined ? 'There is no cap; --max-dollars sets one.' : `It stops at $${maxDollars}.`;
  const model = scripted ? 'a scripted model, not Claude.' : `${listed(models)}, with ${listed(clients)}. ${cap}`;
  const writes = listed(writingTools(plans));
  return [
    `${countTrials(plans)} trial(s) of ${cases} case(s) on ${model}`,
    `Real tools will run${writes ? `, and these write: ${writes}. Make sure that they reach a test backend` : ''}.`,
  ].join('\n');
}
